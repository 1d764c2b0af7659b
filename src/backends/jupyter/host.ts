export interface JupyterAddress {
  /** With no slash at its end. */
  readonly url: string;
  /** For every request and socket. They hold a token, which must reach no error and no log. */
  readonly headers: Readonly<Record<string, string>>;
}

/** A Jupyter server: the admin's own, or the one on a Colab runtime. */
export interface JupyterHost {
  /** Where run folders go, as a path of the contents API with no slash at either end. */
  readonly folder: string;
  /** Cheap, so call it for each request: a token may have been renewed. */
  address(): Promise<JupyterAddress>;
  /**
   * After a refusal or a broken connection. An expired token looks just like a dead machine, so
   * this asks whoever knows: it renews the address, or throws a `MachineLostError`.
   */
  recheck(): Promise<void>;
}
