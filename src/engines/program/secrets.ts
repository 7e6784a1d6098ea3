export { hideSecretsInWords as hideProgramSecrets } from "../../system/secrets.ts";
