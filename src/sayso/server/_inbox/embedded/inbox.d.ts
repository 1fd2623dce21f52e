/** An embed token, or a function that gets a fresh one from your backend. */
export type TokenSource = string | (() => string | Promise<string>);

export interface InboxElement extends HTMLElement {
  token?: TokenSource;
  /** How many requests wait for the person, up to 100. A "count" event says when it changes. */
  readonly count: number;
}

declare global {
  interface HTMLElementTagNameMap {
    "sayso-inbox": InboxElement;
  }
  namespace React.JSX {
    interface IntrinsicElements {
      "sayso-inbox": {
        token?: TokenSource;
        "token-url"?: string;
        tenant?: string;
        oncount?: (event: CustomEvent<number>) => void;
        children?: unknown;
        className?: string;
        hidden?: boolean;
        id?: string;
        key?: string | number;
      };
    }
  }
}
