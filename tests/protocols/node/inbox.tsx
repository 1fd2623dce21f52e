import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

const getToken = async () => (await fetch("/inbox-token")).text();

function Approvals() {
  const [count, setCount] = useState(0);
  return (
    <section>
      <h1>Approvals ({count})</h1>
      <sayso-inbox token={getToken} oncount={(event) => setCount(event.detail)} />
    </section>
  );
}

createRoot(document.querySelector("main")!).render(
  <StrictMode>
    <Approvals />
  </StrictMode>,
);
