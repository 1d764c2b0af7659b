import { GateError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { oneLine } from "../base/text.js";

const NAME = String.raw`[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`;
const URL = String.raw`(?:git\+)?https?://[!-~]+`;
const SPECIFIER = new RegExp(
  String.raw`^${NAME} ?(?:\[[\w.,\s-]*\])? ?(?:@ ?${URL}|\(?[<>=!~][\w.*+!<>=~,\s-]*\)?)?(?: ?;[ -~]+)?$`,
);
const BARE_URL = new RegExp(`^${URL}$`);
const OPTION = /^(-i|-f|--index-url|--extra-index-url|--find-links)(?:=| )(https?:\/\/[!-~]+)$/;
const FLAGS = ["--no-index", "--pre"];
const LONG_OPTIONS: Readonly<Record<string, string>> = {
  "-i": "--index-url",
  "-f": "--find-links",
};
const ARCHIVE = /^[\w.-]+\.(whl|zip|tar\.gz)$/i;

/**
 * Arguments for `pip install`, from a list or from the text of a requirements.txt. Nothing that
 * names a file or changes where pip writes gets through.
 */
export function parseRequirements(given: string | readonly string[]): string[] {
  const lines = (typeof given === "string" ? given : given.join("\n"))
    .replace(/\\\r?\n/g, " ")
    .split(/\r\n?|\n/)
    .map((line) =>
      line
        .replace(/\s+/g, " ")
        .replace(/(^| )#.*/, "")
        .trim(),
    )
    .filter(Boolean);
  const requirements = [...new Set(lines.map(checked))];
  if (requirements.length <= LIMITS.requirements) return requirements;
  const message = `There can be at most ${LIMITS.requirements} requirements. Name only what the code imports.`;
  throw new GateError("limit_exceeded", message);
}

function checked(line: string): string {
  const [, option, url] = OPTION.exec(line) ?? [];
  const isShort = line.length <= LIMITS.requirementChars;
  if (option && isShort) return `${LONG_OPTIONS[option] ?? option}=${url}`;
  const isSpecifier = (): boolean =>
    BARE_URL.test(line) || (SPECIFIER.test(line) && !ARCHIVE.test(line));
  if (FLAGS.includes(line) || (isShort && isSpecifier())) return line;
  const advice = line.includes("--hash")
    ? "Leave out the --hash options."
    : "Give one package on a line, such as numpy>=2 or name @ https://…, or --index-url, --extra-index-url or --find-links with an https address. Paths, -r and -e cannot work there.";
  throw new GateError(
    "invalid_arguments",
    `The requirement "${oneLine(line, 100)}" cannot be used. ${advice}`,
  );
}

/** As package indexes compare names. An address has none. */
export function packageName(requirement: string): string {
  const [name = ""] = new RegExp(`^${NAME}(?![\\w.+:-])`).exec(requirement) ?? [];
  return name.toLowerCase().replace(/[-_.]+/g, "-");
}
