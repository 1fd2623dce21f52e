// A sabotage: the client leaves out each call's key.

const { Calls } = await import(new URL("calls.js", JSON.parse(process.env.CAMPAIGN).client));
const post = Calls.prototype.post;

Calls.prototype.post = function (path, body, ...rest) {
  return post.call(this, path, { ...body, toolCallId: undefined, key: undefined }, ...rest);
};
