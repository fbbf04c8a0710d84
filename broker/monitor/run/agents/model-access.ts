// All that an agent's cell needs in order to reach its model: the route, placeholders and variables.
import { CELL_HOME } from "../../../../cell-launcher/plan/spec.js";
import { pathText } from "../../../../native/binding/raw-path.js";
import { endpointOf, withModelRoute } from "../../../../policy/decide/narrow.js";
import type { Agent, AgentMode, Policy } from "../../../../policy/model/policy.js";
import type { Cell, Run } from "../../context.js";
import { describeEndpoint } from "../../network/endpoint.js";
import { refuse } from "../../pipeline.js";
import { fileForCell } from "../../secrets/login/agent-file.js";
import { HeldLogin } from "../../secrets/login/held-login.js";
import { migrateLogin, removePlaceholders } from "../../secrets/login/homes.js";
import { LoginStore } from "../../secrets/login/store.js";
import { withPassedVariables } from "./caller-settings.js";
import { headersVariable } from "./custom-headers.js";
import { keyVariableOf, modelRouteOf, type RouteChoice } from "./model-route.js";

type Variables = Readonly<Record<string, string>>;

export interface ModelAccess {
  /** What `${NAME}` stands for in the agent's definition. */
  readonly values: Variables;
  /** Added to the agent's definition, after its mode. */
  readonly settings?: Omit<AgentMode, "wrapper">;
  /** Opens the route in the policy of the agent's cell. */
  readonly narrow?: (policy: Policy) => Policy;
  /** Throws if the agent could not reach its model. */
  check(requester: Cell): void;
  /** Adds the caller's variables about the model to those of the agent's definition. */
  environment(own: Variables): Promise<Variables>;
}

export async function openModelAccess(run: Run, { model }: Agent, choice: RouteChoice): Promise<ModelAccess> {
  const { callerEnv } = run;
  const login = model?.login && new HeldLogin(model.login, new LoginStore(run.folders, choice.name), run.witness);
  if (login) await migrateLogin(run, choice.name, login);
  const hasLogin = (): boolean => login?.grant() !== undefined;
  const route = await modelRouteOf(model, choice, { env: callerEnv, workspace: pathText(run.workspace), hasLogin });
  if (!model || !route)
    return { values: { model_url: "", key_variable: "" }, check: () => undefined, environment: async (own) => own };

  const narrow = (policy: Policy): Policy => withModelRoute(policy, route);
  // Load the keys before anything is logged, so that the log masks a key that is among the arguments.
  const placeholders = run.secrets.environmentFor(narrow(run.policy));
  return {
    values: {
      ...model.values,
      ...route.login?.values,
      model_url: route.url,
      key_variable: keyVariableOf(model, route),
    },
    settings:
      login && route.login
        ? { args: [], env: {}, files: useLogin(run, choice.name, login) }
        : { args: [], env: model.env, files: {} },
    narrow,
    check: (requester) => checkModelHost(requester, route.url),
    environment: async (own) => ({
      ...headersVariable(model, callerEnv, placeholders),
      ...(await withPassedVariables(own, model, run.policy, callerEnv)),
    }),
  };
}

/** Gives the agent's login file, with placeholders. */
function useLogin(run: Run, name: string, login: HeldLogin): Variables {
  run.secrets.useLogin(login);
  const { file } = login.definition;
  const grant = login.grant();
  if (file && grant) return { [CELL_HOME + file.path.slice(1)]: fileForCell(file, grant) };
  if (file) removePlaceholders(run.folders, name, file);
  return {};
}

/** Refuses the start if a rule or the admin's ceiling closes the model's host, since an agent would retry for minutes. */
function checkModelHost(cell: Cell, url: string): void {
  const { host, port } = endpointOf(url);
  const facts = { scheme: url.startsWith("https:") ? "https" : "http", host, port } as const;
  const denial = cell.policy.network.barsModel(facts);
  if (denial) refuse(cell, describeEndpoint(facts), denial, "refused");
}
