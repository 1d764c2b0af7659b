import { type ChildProcess, spawn } from "node:child_process";
import { codeOf } from "../../base/errors.js";
import type { Log } from "../../base/log.js";

/** 2147483649 is ES_CONTINUOUS with ES_SYSTEM_REQUIRED. */
const POWERSHELL = `
$call = '[DllImport("kernel32.dll")] public static extern uint SetThreadExecutionState(uint flags);'
$power = Add-Type -MemberDefinition $call -Name Power -Namespace ColabGate -PassThru
if ($power::SetThreadExecutionState([uint32]2147483649) -eq 0) { exit 1 }
[void][Console]::In.ReadToEnd()
`;

/** Each holds off idle sleep until its input ends, which it does however the server ends. */
function inhibitor(): [command: string, ...args: string[]] {
  if (process.platform === "darwin") return ["caffeinate", "-i", "cat"];
  if (process.platform === "win32") {
    const script = Buffer.from(POWERSHELL, "utf16le").toString("base64");
    return ["powershell.exe", "-NoProfile", "-NonInteractive", "-EncodedCommand", script];
  }
  const why = "--why=A Colab runtime is held";
  return ["systemd-inhibit", "--what=idle", "--who=colab-gate", why, "cat"];
}

/** Keeps this computer from idle sleep while anything is held. A closed lid still sleeps it. */
export class KeepAwake {
  private readonly held = new Set<string>();
  private child: ChildProcess | undefined;
  private isOff = false;

  constructor(private readonly log: Log) {}

  set(key: string, isHeld: boolean): void {
    if (isHeld) this.held.add(key);
    else this.held.delete(key);
    if (this.held.size === 0) this.stop();
    else if (!this.child && !this.isOff) this.start();
  }

  close(): void {
    this.isOff = true;
    this.stop();
  }

  private start(): void {
    const [command, ...args] = inhibitor();
    const giveUp = (cause: unknown): void => {
      this.close();
      this.log.warn(
        { command, cause },
        "This computer cannot be kept awake. See to it that it does not sleep during a Colab run.",
      );
    };
    try {
      const child = spawn(command, args, {
        stdio: ["pipe", "ignore", "ignore"],
        windowsHide: true,
      });
      this.child = child;
      child.stdin.on("error", () => {});
      child.on("error", (error) => this.child === child && giveUp(codeOf(error)));
      child.on("exit", (code, signal) => this.child === child && giveUp(signal ?? code));
      child.unref();
    } catch (error) {
      giveUp(codeOf(error));
    }
  }

  private stop(): void {
    this.child?.stdin?.destroy();
    this.child = undefined;
  }
}
