import type { ModelRoute } from "./confinement.js";

/** An agent's usual route, and the ways in which a caller may choose another. The policy reference describes each. */
export interface Model extends Omit<ModelRoute, "credentials" | "signsIn"> {
  readonly values: Readonly<Record<string, string>>;
  readonly env: Readonly<Record<string, string>>;
  readonly urlFrom: readonly string[];
  readonly tokens: readonly string[];
  readonly headersFrom?: { readonly variable: string; readonly separator: string };
  readonly pass: readonly string[];
  readonly unsupported: readonly string[];
  readonly gatewaySettings?: { readonly files: readonly string[]; readonly usual: Readonly<Record<string, string>> };
}
