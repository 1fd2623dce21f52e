import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { type Client, connect, defineTool } from "/sayso/sayso.js";

const rename = defineTool<{ title: string }>({
  name: "rename",
  annotations: { destructiveHint: true },
  execute: ({ title }) => (document.title = title),
});

function Approvals() {
  const [client, setClient] = useState<Client>();
  useEffect(() => {
    const connected = connect({
      token: async () => (await fetch("/token")).text(),
      tools: [rename],
    });
    Object.assign(window, { sayso: connected });
    setClient(connected);
    return () => connected.close();
  }, []);
  return <sayso-approvals client={client} />;
}

createRoot(document.querySelector("main")!).render(<Approvals />);
