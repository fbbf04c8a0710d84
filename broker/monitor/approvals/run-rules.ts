// Applies what a person has decided before to the requests of one run.
import type { Area, Policy } from "../../../policy/model/policy.js";
import { sha256 } from "../../protocol/digest.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import type { Store } from "../audit/store.js";
import type { RuleTarget, Subject } from "../subject.js";
import { dropRulesOfRun, findRule, rulesIn, workspacePlace, type AddedRule, type RuleDraft } from "./rules.js";

/**
 * The built-in questions about something that the policy has left closed. Each is asked only where the admin's ceiling
 * allows that very object.
 */
const OPENINGS = ["network/closed", "network/host-port", "files/outside"];

const KINDS = {
  file: { area: "files", subject: "file" },
  host: { area: "network", subject: "network" },
  command: { area: "programs", subject: "program" },
} as const satisfies Record<RuleTarget["kind"], { area: Area; subject: Subject["kind"] }>;

export function isOpening({ rule }: Pick<RuleDraft, "rule">): boolean {
  return rule.layer === "defaults" && OPENINGS.includes(rule.name);
}

function covered(effect: AddedRule["effect"], target: RuleTarget): RuleTarget {
  return effect === "deny" ? { ...target, ...target.ifRefused } : target;
}

export function digestOf(effect: AddedRule["effect"], target: RuleTarget): string {
  const { kind, key, rule } = covered(effect, target);
  return sha256(JSON.stringify([effect, kind, key, rule.layer, rule.name]));
}

export function draftOf(effect: AddedRule["effect"], target: RuleTarget): RuleDraft {
  const { kind, label, rule } = covered(effect, target);
  return {
    digest: digestOf(effect, target),
    kind: KINDS[kind].subject,
    label,
    rule: { layer: rule.layer, name: rule.name },
  };
}

export class RunRules implements Disposable {
  constructor(
    private readonly store: Store,
    private readonly runId: string,
    private readonly policy: () => Pick<Policy, "workspace" | "adminAreas">,
  ) {}

  /** Asked again at each use of a rule, so that a later ceiling wins. */
  #isUsersToDecide(target: RuleTarget): boolean {
    const { kind, rule } = target;
    if (rule.layer === "admin") return false;
    const areas: Area[] = [KINDS[kind].area, ...(rule.name.startsWith("packages.") ? (["packages"] as const) : [])];
    return isOpening(target) || !areas.some((area) => this.policy().adminAreas?.includes(area));
  }

  /** The rules that a person may add with their approval: one for each target, or none at all. */
  offer(targets: readonly RuleTarget[]): RuleDraft[] {
    if (!targets.every((target) => this.#isUsersToDecide(target))) return [];
    const drafts = new Map(targets.map((target) => draftOf("allow", target)).map((draft) => [draft.digest, draft]));
    return drafts.size > STORE_LIMITS.rulesPerAnswer ? [] : [...drafts.values()];
  }

  allowing(target: RuleTarget): AddedRule | undefined {
    if (!this.#isUsersToDecide(target)) return undefined;
    const digest = digestOf("allow", target);
    const { store, runId } = this;
    return findRule(store, runId, digest) ?? findRule(store, workspacePlace(this.policy().workspace), digest);
  }

  /** The ids of the rules that cover the targets. Undefined unless there are targets, and every one is covered. */
  allowingAll(targets: readonly RuleTarget[]): string[] | undefined {
    const ids = new Set<string>();
    for (const target of targets) {
      const rule = this.allowing(target);
      if (!rule) return undefined;
      ids.add(rule.id);
    }
    return ids.size > 0 ? [...ids] : undefined;
  }

  /** The rules that open a closed host or an outside file. The admin's ceiling may bar some. */
  openings(): AddedRule[] {
    return [this.runId, workspacePlace(this.policy().workspace)]
      .flatMap((place) => rulesIn(this.store, place))
      .filter((rule) => rule.effect === "allow" && isOpening(rule));
  }

  refusing(digest: string): AddedRule | undefined {
    return findRule(this.store, this.runId, digest);
  }

  [Symbol.dispose](): void {
    dropRulesOfRun(this.store, this.runId);
  }
}
