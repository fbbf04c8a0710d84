// What the policy is asked. Facts are JSON, so the log keeps them and a past request can be put to another policy.

export type FileFacts = { readonly path: string; readonly access: "read" | "write" };

export type { ProgramFacts } from "../programs/facts.js";

export type EndpointFacts = {
  /** `tcp` is a stream that is not read. With no `method`, `http` and `https` ask whether to accept a connection. */
  readonly scheme: "http" | "https" | "tcp" | "ssh";
  /** Canonical: lower-case ASCII with no trailing dot, or an address as `URL` prints it, without brackets. */
  readonly host: string;
  /** Absent for a look-up, which asks whether any port could be open. */
  readonly port?: number;
  /** For SSH, the git service: `git-upload-pack` or `git-receive-pack`. */
  readonly method?: string;
  /** As sent, with the query. */
  readonly path?: string;
  readonly uploadBytes?: number;
  /** It has the shape of a package upload. */
  readonly publishes?: boolean;
  /** It carries a credential that is not a placeholder. */
  readonly ownCredential?: boolean;
  /** The tool or field by which a request to a model has its vendor contact other hosts. */
  readonly relay?: string;
  /** The format of compressed data in the body that the witness detector cannot read, such as `zstd`. */
  readonly unreadable?: string;
  /** Its body is a GraphQL query, a Git LFS batch of downloads, or a push of nothing. */
  readonly onlyReads?: boolean;
  /** It uploads one object of a Git LFS batch that a person has approved, to where the server said. */
  readonly isAnnounced?: boolean;
  /** It would use one of the user's own logins, in a way that they have not approved yet. */
  readonly needsLogin?: boolean;
};

export type ToolFacts = {
  /** Absent for the monitor's own tools. */
  readonly server?: string;
  readonly tool: string;
  /** Where absent, every ask and deny rule on arguments applies, and no such allow rule. */
  readonly arguments?: Readonly<Record<string, unknown>>;
};
