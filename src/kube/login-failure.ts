/** Why there is no credential. A plugin may serve several clusters, so the endpoint adds which one it was for. */
export class LoginFailure extends Error {
  readonly hint: string | undefined;

  constructor(message: string, hint?: string) {
    super(message);
    this.hint = hint;
  }
}
