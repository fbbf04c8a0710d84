// Signs a commit or a tag for a cell, with the key that the user's git settings give. A person is asked once a run.
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { parseSignedObject, type SignedObject } from "../../../policy/git/signed-object.js";
import { builtIn, type Decision, strictest } from "../../../policy/model/decision.js";
import { sha256 } from "../../protocol/digest.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { SIGNING_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";
import type { Cell } from "../context.js";
import { holdValue, type Operation } from "../operation.js";
import { refuse, submit } from "../pipeline.js";
import { Refusal } from "../refusal.js";
import type { Subject } from "../subject.js";
import { type HostSigner, resolveSigner, signOnHost } from "./host-signer.js";
import { describeKey, identityOf, type KeyClaim, signerFor } from "./signer.js";

export interface SignRequest extends KeyClaim {
  readonly payload: Buffer;
}

interface WaitingRequest extends SignRequest {
  /** A question expired while this request waited for its turn. */
  readonly sharedExpiredQuestion: boolean;
}

interface Signable extends WaitingRequest {
  readonly object: SignedObject;
  readonly signer: HostSigner;
}

const TITLE_CHARACTERS = 72;
const KEY_CHARACTERS = 200;

const deny = (name: string, reason: string, remedy?: string): Decision =>
  builtIn("deny", `signing/${name}`, reason, remedy);
const NOT_USERS_KEY = deny(
  "key",
  "Only the key that your git settings gave for this repository when the run began is used.",
  "to use this one, set user.signingKey and gpg.format outside the cell, and start a new run",
);
const NOT_USERS_ADDRESS = deny(
  "identity",
  "Its committer or tagger has an address that your git settings do not give.",
  "commit under your own address, or set user.email outside the cell",
);
const DECLINED = deny(
  "declined",
  "A person has refused signing for this run.",
  "to be asked again, find that denial in `cellward approvals rules` and revoke it",
);
const EXPIRED = deny("unanswered", "Nobody answered the question about signing in time.", "repeat it");
const SECOND_KEY = deny(
  "second-key",
  "A person has approved another key for this run.",
  'start a new run for this repository, or set action = "allow" under [signing] in your policy',
);
const TOO_MANY = deny("limit", `A run gets at most ${SIGNING_LIMITS.signaturesPerRun} signatures.`, "start a new run");
const HOLDS_SECRET = deny("witnessed", "It holds a secret, and what is signed cannot be redacted.", "leave it out");
const APPROVED = builtIn("allow", "signing/approved", "A person has approved this key for the run.");
const STEERABLE = builtIn(
  "ask",
  "signing/steerable",
  "Your settings choose this key by the branch, a remote, a folder's name or the repository's user.email, which a cell can change.",
  "to have your policy decide, set user.signingKey and gpg.format in the repository",
);
const UNLOCK = "if the key is locked, unlock it outside the cell first: with `ssh-add`, or by signing once";

const text = (bytes: string): string => pathText(bytes as RawPath);

function subjectOf({ payload }: SignRequest, object: SignedObject | undefined, key: string): Subject {
  const what = object ? `the ${object.type} "${text(object.title).slice(0, TITLE_CHARACTERS)}"` : "data";
  return { kind: "program", verb: "sign", object: `${what} with ${key}`, facts: { sha256: sha256(payload) } };
}

/** Refuses whatever no policy and no person could allow. */
async function resolveSignable(cell: Cell, request: WaitingRequest): Promise<Signable> {
  const { run } = cell;
  const parsed = parseSignedObject(request.payload.toString("latin1"));
  const signer = signerFor(cell, request);
  const key = signer ? describeKey(signer) : `the key ${request.key.slice(0, KEY_CHARACTERS)}`;
  if ("cause" in parsed) refuse(cell, subjectOf(request, undefined, key), deny("object", parsed.cause), "invalid");
  // Until the detector has seen the object, no part of its text is shown.
  const subject = { ...subjectOf(request, undefined, key), object: `a ${parsed.type} with ${key}` };
  if (!signer) refuse(cell, subject, NOT_USERS_KEY, "refused");
  if (!signer.emails.includes(text(parsed.email).toLowerCase())) refuse(cell, subject, NOT_USERS_ADDRESS, "refused");

  try {
    const hostSigner = resolveSigner(run, signer);
    // The user's program may pass the object on, and a signed secret cannot be taken out of the history unnoticed.
    const sink = { kind: "egress", name: "your signing program", cell: cell.label } as const;
    const isClean = (await run.witness.check(sink, request.payload)) === request.payload;
    if (isClean) return { ...request, object: parsed, signer: hostSigner };
  } catch (error) {
    if (error instanceof Refusal)
      refuse(cell, subject, { effect: "deny", rule: error.rule }, error.code, "leave the secret out");
    if (!(error instanceof CellwardError)) throw error;
    refuse(cell, subject, deny("signer", `Your signing program cannot be used: ${error.message}.`), error.code);
  }
  refuse(cell, subject, HOLDS_SECRET, "witnessed");
}

function decideSigning(
  { policy, run: { signing, approvals } }: Cell,
  { signer, sharedExpiredQuestion }: Signable,
): Decision {
  const decision = strictest(policy.signing, signer.isSteerable ? STEERABLE : undefined);
  if (decision.effect === "deny") return decision;
  if (signing.declined && !approvals.isTakenBack(signing.declined)) return DECLINED;
  if (signing.signatures >= SIGNING_LIMITS.signaturesPerRun) return TOO_MANY;
  if (decision.effect === "allow") return decision;
  if (signing.approved !== undefined) return signing.approved === identityOf(signer) ? APPROVED : SECOND_KEY;
  if (sharedExpiredQuestion) return EXPIRED;
  // With nobody to ask, the refusal names only how to be asked, so the reason carries the other way.
  const { rule } = signer.isSteerable ? STEERABLE : decision;
  return { ...decision, rule: { ...rule, reason: rule.remedy ? `${rule.reason} (${rule.remedy})` : rule.reason } };
}

function shown(payload: Buffer): string {
  const whole = payload.toString();
  const left = whole.length - SIGNING_LIMITS.shownCharacters;
  return left > 0 ? `${whole.slice(0, SIGNING_LIMITS.shownCharacters)}\nNOT SHOWN: ${left} more characters` : whole;
}

const signObject: Operation<WaitingRequest, Signable & Disposable, string> = {
  leavesRun: true,
  resolve: async (cell, request) => holdValue(await resolveSignable(cell, request)),
  decide: decideSigning,
  describe(cell, held) {
    const subject = subjectOf(held, held.object, describeKey(held.signer));
    if (decideSigning(cell, held).effect !== "ask") return subject;
    const object = `all of this run's commits and tags with ${describeKey(held.signer)}, starting with this ${held.object.type}`;
    return { ...subject, object };
  },
  question: (_cell, { payload, signer }) => ({ binding: identityOf(signer) + sha256(payload), detail: shown(payload) }),
  // The object is a copy in memory, and the signer is out of every cell's reach.
  unchanged: () => true,

  async perform(cell, held, { approved, signal }) {
    const { run } = cell;
    if (approved) run.signing.approved = identityOf(held.signer);
    run.signing.signatures++;
    try {
      return await signOnHost(run, held, held.signer, signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof CellwardError && error.quoted)
        run.tell(`${visible(held.signer.program)} says: ${visible(run.witness.scrub(error.quoted))}`);
      const failed = deny("signer", `Your signing program failed: ${messageOf(error)}.`, UNLOCK);
      refuse(cell, subjectOf(held, held.object, describeKey(held.signer)), failed, "unavailable");
    }
  },
};

/** Gives the signature, in the armor that git stores. */
export function sign(cell: Cell, request: SignRequest, signal: AbortSignal): Promise<string> {
  const { signing } = cell.run;
  const expiredBefore = signing.expiredQuestions;
  return signing.inTurn(async () => {
    signal.throwIfAborted();
    try {
      const sharedExpiredQuestion = signing.expiredQuestions > expiredBefore;
      return await submit(cell, signObject, { ...request, sharedExpiredQuestion }, signal);
    } catch (error) {
      if (error instanceof Refusal && error.subject.verb === "sign") {
        if (error.unanswered === "denied") signing.declined = error.subject;
        if (error.unanswered === "expired") signing.expiredQuestions++;
      }
      throw error;
    }
  });
}
