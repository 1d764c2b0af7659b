import { ColabStandIn, type ColabStandInOptions } from "./colab.js";
import { OAuthStandIn } from "./oauth.js";

/** All of Google that the server talks to, with an account that is signed in. */
export interface Google {
  readonly oauth: OAuthStandIn;
  readonly colab: ColabStandIn;
  readonly settings: Record<string, string>;
  readonly close: () => Promise<void>;
}

export async function startGoogle(
  options: Omit<ColabStandInOptions, "isValidToken"> = {},
): Promise<Google> {
  const oauth = await OAuthStandIn.start();
  const colab = await ColabStandIn.start({
    ...options,
    isValidToken: (token) => oauth.isValid(token),
  });
  return {
    oauth,
    colab,
    settings: { ...oauth.settings(), ...colab.settings() },
    async close() {
      await colab.close();
      await oauth.close();
    },
  };
}
