// What the monitor and the proxy tell each other about a subscription login.
import type { Fields } from "../json-rpc.js";

export const LOGIN_PLACEHOLDER = "cellward-placeholder-login";

/** A cell's placeholders also say which tokens they stand for. That of a JSON web token starts with its claims. */
const HELD = new RegExp(`^(?:[\\w-]+\\.[\\w-]+\\.)?(${LOGIN_PLACEHOLDER}-[\\da-f]{1,32}-\\d{1,15})$`);

/** The placeholder without any claims. Undefined for a credential that is not Cellward's. */
export function heldPlaceholder(token: unknown): string | undefined {
  return typeof token === "string" ? HELD.exec(token)?.[1] : undefined;
}

export const LOGIN_STEPS = ["sign-in", "renew", "sign-out", "other"] as const;
export type LoginStep = (typeof LOGIN_STEPS)[number];

/** The monitor's yes to a step. With `answer` the vendor is not asked. */
export type LoginPermit =
  | { readonly answer: Fields; readonly status: number }
  /** `token` takes the place of the cell's placeholder. The proxy must end each `exchange`. */
  | { readonly exchange: number; readonly url: string; readonly token?: string };
