// The plugin's settings. The host has held them to the schema in openclaw.plugin.json.

import { homedir } from "node:os";

export type Hook =
  | "before_prompt_build"
  | "before_agent_run"
  | "before_tool_call"
  | "after_tool_call"
  | "llm_output"
  | "message_sending"
  | "message_received";

export interface Config {
  command?: string;
  policy?: string;
  profile?: string;
  config?: string;
  state?: string;
  failMode?: "closed" | "open";
  timeoutMs?: number;
  hooks?: Hook[];
  tools?: boolean;
  scan?: {
    files?: boolean;
    skills?: boolean;
    filesSeconds?: number;
    skillsSeconds?: number;
    workspaces?: string[];
    skillFolders?: string[];
  };
  telemetry?: { enabled?: boolean; endpoint?: string; protocol?: "grpc" | "http/protobuf" };
}

export interface Launch {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

/** Twice the time that a policy gives its judge, unless it says otherwise. */
export const DEFAULT_TIMEOUT_MS = 10_000;

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir);
}

/** How to start the bridge. The state goes in the environment, since its URL may hold a password. */
export function launchOf({ command = "ravelin", policy, profile, config, state, telemetry }: Config): Launch {
  const options = { policy: policy && expandHome(policy), config: config && expandHome(config), profile };
  const variables = {
    RAVELIN_STATE: state && expandHome(state),
    RAVELIN_TELEMETRY: telemetry?.enabled === undefined ? undefined : telemetry.enabled ? "on" : "off",
    OTEL_EXPORTER_OTLP_ENDPOINT: telemetry?.endpoint,
    OTEL_EXPORTER_OTLP_PROTOCOL: telemetry?.protocol,
  };
  const given = (values: Record<string, string | undefined>) =>
    Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return {
    command: expandHome(command),
    args: ["bridge", ...given(options).map(([name, value]) => `--${name}=${value}`)],
    env: { ...process.env, ...Object.fromEntries(given(variables)) },
  };
}
