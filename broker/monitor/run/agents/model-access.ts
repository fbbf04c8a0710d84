// All that an agent's cell needs in order to reach its model: the route, placeholders and variables.
import { CELL_HOME } from "../../../../cell-launcher/plan/spec.js";
import { endpointOf, withModelRoute } from "../../../../policy/decide/narrow.js";
import type { Agent, AgentMode, Policy } from "../../../../policy/model/policy.js";
import type { Cell, Run } from "../../context.js";
import { describeEndpoint } from "../../network/endpoint.js";
import { refuse } from "../../pipeline.js";
import { fileForCell } from "../../secrets/login/agent-file.js";
import { HeldLogin } from "../../secrets/login/held-login.js";
import { migrateLogin, removePlaceholders } from "../../secrets/login/homes.js";
import { LoginStore } from "../../secrets/login/store.js";
import { headersVariable } from "./custom-headers.js";
import { invalid } from "./model-choice.js";
import { chooseRoute, type RouteRequest } from "./model-route.js";
import { withPassedVariables } from "./model-variables.js";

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

export async function openModelAccess(run: Run, { model }: Agent, request: RouteRequest): Promise<ModelAccess> {
  if (request.login && !model?.login) throw invalid("--login: this agent has no subscription login");
  if (!model) {
    if (request.modelUrl !== undefined) throw invalid("--model-url: this agent has no model");
    return { values: { model_url: "", key_variable: "" }, check: () => undefined, environment: async (own) => own };
  }
  const login = model.login && new HeldLogin(model.login, new LoginStore(run.folders, request.name), run.witness);
  if (login) await migrateLogin(run, request.name, login);
  const hasLogin = (): boolean => login?.grant() !== undefined;
  const { route, provider, choice, keyVariable, isGateway } = await chooseRoute(run, model, request, hasLogin);

  const narrow = (policy: Policy): Policy => withModelRoute(policy, route);
  // Load the keys before anything is logged, so that the log masks a key that is among the arguments.
  const placeholders = run.secrets.environmentFor(narrow(run.policy));
  const pass = await choice.expandAll(provider.pass);
  return {
    values: {
      ...(await choice.expandValues({ ...provider.values, ...route.login?.values })),
      model_url: route.url,
      gateway_url: isGateway ? route.url : "",
      key_variable: keyVariable,
    },
    settings:
      login && route.login
        ? { args: [], env: {}, files: useLogin(run, request.name, login) }
        : { args: [], env: await choice.expandValues(provider.env), files: await choice.expandValues(provider.files) },
    narrow,
    check: (requester) => checkModelHost(requester, route.url),
    environment: async (own) => ({
      ...headersVariable(model, choice.caller.env, placeholders),
      ...(await withPassedVariables(run, choice.caller.env, own, pass)),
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
