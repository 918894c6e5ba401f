import { useChat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

function ChatPage({ id, stored }) {
  const chat = useChat({
    id,
    messages: stored,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const show = (part, key) => {
    if (part.type === "text") return <span key={key}>{part.text}</span>;
    if (part.state !== "approval-requested") return null;
    const approve = () => chat.addToolApprovalResponse({ id: part.approval.id, approved: true });
    return (
      <button key={key} type="button" onClick={approve}>
        Allow {part.type} {JSON.stringify(part.input)}
      </button>
    );
  };
  return (
    <form data-status={chat.status} action={(form) => void chat.sendMessage({ text: form.get("text") })}>
      {chat.messages.map(({ id, role, parts }) => (
        <p key={id} className={role} style={{ whiteSpace: "pre-wrap" }}>
          {parts.map(show)}
        </p>
      ))}
      <input name="text" aria-label="Message" />
    </form>
  );
}

const stored = await (await fetch("/api/chat/support")).json();
createRoot(document.getElementById("root")).render(
  <StrictMode>
    <ChatPage id="support" stored={stored} />
  </StrictMode>,
);
