import type { Login } from "./confinement.js";

type Texts = Readonly<Record<string, string>>;

/** One way to a model, as an agent's definition has it. The policy reference describes each key. */
export interface Provider {
  readonly when: readonly string[];
  readonly refuse?: string;
  /** Empty where the caller has to name it. */
  readonly url: string;
  readonly urlFrom: readonly string[];
  readonly paths: readonly string[];
  readonly urls: readonly string[];
  readonly key?: string;
  readonly keyFrom?: readonly string[];
  readonly header?: string;
  readonly tokens: readonly string[];
  readonly withoutKey?: string;
  readonly pass: readonly string[];
  readonly unsupported: readonly string[];
  readonly values: Texts;
  readonly env: Texts;
  readonly files: Texts;
}

export interface ModelInput {
  readonly from: readonly string[];
  readonly before?: string;
  readonly implied?: Texts;
  readonly default?: string;
}

export interface GatewaySettings {
  readonly files: readonly string[];
  readonly usual: Texts;
  readonly variables?: string;
  readonly reference?: string;
}

/** An agent's usual route, and the ways in which a caller may choose another. */
export interface Model extends Provider {
  readonly login?: Login;
  readonly headersFrom?: { readonly variable: string; readonly separator: string };
  readonly gatewaySettings?: GatewaySettings;
  /** A policy has replaced a preset's URL, and so has said where the key goes. */
  readonly hasOwnUrl: boolean;
  readonly inputs: Readonly<Record<string, ModelInput>>;
  readonly routes: readonly Provider[];
}
