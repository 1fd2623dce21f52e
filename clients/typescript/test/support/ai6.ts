// Loaded with --import, this makes "ai" mean its previous major version.

import { registerHooks } from "node:module";

registerHooks({
  resolve: (name, context, next) => next(name.replace(/^ai(?=$|\/)/, "ai6"), context),
});
