// The arguments and results of the calls between a monitor and its proxy. The monitor checks all that it receives:
// see monitor/gates/proxy/requests.ts.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import type { Fields } from "../json-rpc.js";
import type { EGRESS_LIMITS } from "../limits.js";
import type { LoginPermit, LoginStep } from "./login.js";
import type { ServerCommands, ServerRequests } from "./servers.js";
import type { Report, Sink, WatchedValue, WitnessSettings } from "./witness.js";

export type EgressLimits = Readonly<Record<keyof typeof EGRESS_LIMITS, number>>;

/** A number that stands for one cell's network. */
interface InNetwork {
  readonly network: number;
}

interface WithDescriptors {
  readonly descriptors: readonly Descriptor[];
}

/** What is served on one of a cell's listening sockets. */
export type Service =
  | { readonly kind: "dns" }
  | { readonly kind: "proxy" | "git" }
  /** `host` is absent at the address that all names share. */
  | { readonly kind: "direct"; readonly host?: string; readonly port: number }
  | { readonly kind: "host-socket"; readonly path: string };

/** What the monitor tells the proxy, by name. */
export interface Commands extends ServerCommands {
  configure: WitnessSettings;
  watch: { readonly values: readonly WatchedValue[] };
  /** The result has `data` only if that was changed. */
  scan: { readonly sink: Sink; readonly data: Uint8Array };
  openStream: { readonly stream: number; readonly sink: Sink; readonly hold: boolean };
  /** No `data` ends the stream. */
  scanStream: { readonly stream: number; readonly data?: Uint8Array };
  /** `roots` are the certificates that servers are verified against, as PEM. */
  openNetwork: InNetwork & { readonly label: string; readonly roots: string; readonly limits: EgressLimits };
  closeNetwork: InNetwork;
  listen: InNetwork & WithDescriptors & { readonly service: Service };
  /** Serves one connection that the cell has made to this address of its loopback, until it has closed. */
  accept: InNetwork & WithDescriptors & { readonly host: string; readonly port: number };
  /** Joins a visitor to a server in the cell, until both have closed. The descriptors are in that order. */
  joinExposed: InNetwork & WithDescriptors & { readonly name: string };
  /** The same for a client in another of the run's cells, with no scan. */
  joinInRun: WithDescriptors;
  fetch: InNetwork & { readonly url: string };
}

/** The policy's `EndpointFacts`, as far as the proxy may state them. */
export interface Endpoint {
  readonly scheme: "http" | "https" | "tcp";
  readonly host: string;
  readonly port: number;
  readonly method?: string;
  readonly path?: string;
  readonly uploadBytes?: number;
  readonly publishes?: boolean;
  readonly ownCredential?: boolean;
  readonly relay?: string;
  readonly unreadable?: string;
  readonly onlyReads?: boolean;
  readonly isAnnounced?: boolean;
}

/** What the proxy must know of an endpoint before it scans a request. It permits nothing. */
export interface Profile {
  readonly isDenied: boolean;
  /** No rule opens the endpoint, so a request to it is a question for a person, or is refused by their answer. */
  readonly asks: boolean;
  /** False where a rule leaves TLS unread. */
  readonly inspect: boolean;
  /** Present for a model: the cell's placeholders, by which the proxy tells a foreign credential. */
  readonly model?: {
    readonly placeholders: readonly Placeholder[];
    /** What the endpoint is to a subscription login. */
    readonly login?: "token" | "revoke" | "bearer";
  };
  /** The login is a stand-in from a masked settings file, and is to be left out. */
  readonly dropsLogin: boolean;
}

export interface Placeholder {
  readonly placeholder: string;
  /** Lower case. Absent: the usual headers for a credential. */
  readonly header?: string;
}

export interface Credential extends Placeholder {
  /** One character a byte, as Node holds a header. */
  readonly value: string;
}

/** A placeholder in one of a request's credential headers. */
export interface Carried {
  readonly placeholder: string;
  /** The user's name, where the placeholder is the password of a Basic login. */
  readonly user?: string;
}

export interface Reach extends InNetwork {
  readonly facts: Endpoint;
  /** Whether the cell sends something that a server would keep. */
  readonly writes: boolean;
  /** How the proxy has scanned the request. Absent if it has not, since it expects a refusal. */
  readonly scannedAs?: "egress" | "model-request";
  /** More data will follow, and each chunk of it is announced with `pass`. */
  readonly streams?: boolean;
  /** The digest of what is about to be sent, as far as that is known. A question has `shown` for it. */
  readonly content?: { readonly sha256: string; readonly shown: string };
  readonly carried?: readonly Carried[];
}

/** The monitor's yes to one request. */
export interface Permit {
  /** For `connect`. For a stream, also for `pass` and `release`. */
  readonly ticket: number;
  /** The endpoint's address, or else the URL of the company proxy. */
  readonly address?: string;
  readonly proxy?: string;
  /** The secrets that may go to this endpoint. */
  readonly credentials: readonly Credential[];
  /** Placeholders of the user's logins that this request goes without, and why. Their headers are left out. */
  readonly withheld?: { readonly placeholders: readonly string[]; readonly reason: string };
  /** A person has approved it as a write to a route that a group opens for reading. */
  readonly isApprovedWrite?: boolean;
  /** The server has had one of the user's logins in this run, so any reply of it may hold that. */
  readonly knowsLogin?: boolean;
}

type InStream = InNetwork & { readonly ticket: number };

/** What the proxy may ask the monitor, by name: the arguments, then the result. */
export interface Requests extends ServerRequests {
  admit: [InNetwork & { readonly host: string; readonly port?: number }, undefined];
  /** The made-up address of a name. Without one, the name does not exist. */
  addressOf: [InNetwork & { readonly host: string }, { readonly address?: string }];
  profile: [InNetwork & { readonly facts: Endpoint; readonly login?: string }, Profile];
  /** No permit: the profile that the proxy went by is out of date. */
  reach: [Reach, { readonly permit?: Permit }];
  connect: [InStream, WithDescriptors];
  /** Without a ticket, for bytes that go to the host itself. */
  pass: [InNetwork & { readonly ticket?: number; readonly bytes: number }, undefined];
  release: [InStream, undefined];
  certificate: [InNetwork & { readonly host: string }, { readonly key: string; readonly cert: string }];
  /** `held` is the placeholder in the cell's request. */
  beginLogin: [InNetwork & { readonly step: LoginStep; readonly held?: string }, LoginPermit];
  /** `reply` is the vendor's, if that was a success. */
  endLogin: [{ readonly exchange: number; readonly reply?: Fields }, { readonly answer?: Fields }];
  connectHostSocket: [InNetwork & { readonly path: string }, WithDescriptors];
  /** The descriptors are the input and the output of ssh. */
  startSsh: [InNetwork & { readonly call: string }, WithDescriptors & { readonly ticket: number }];
  awaitSsh: [InStream, undefined];
  refuseAmbiguous: [InNetwork & { readonly object: string; readonly reason: string }, never];
  noteWitness: [{ readonly report: Report }, undefined];
  refuseWitnessed: [{ readonly report: Report }, never];
  tell: [InNetwork & { readonly message: string }, undefined];
}
