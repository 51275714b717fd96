// Marked only splits a text into tokens. Elements are made here, and no text is ever parsed as HTML.
import type { MarkedToken, Token } from "marked";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useServices } from "./context.js";
import { lex, mentionPattern } from "./lex.js";
import { Name } from "./people.js";

const maxDepth = 12;

function Mention({ raw }: { raw: string }) {
  const name = raw.slice(2, -1);
  const isUser = raw[1] === "@";
  const mine = !isUser || name === useServices().me;
  return <span class={`mention ${mine ? "mine" : ""}`}>@{isUser ? <Name id={name} /> : name}</span>;
}

/** Plain text, but for its mentions. */
export function withMentions(text: string): ComponentChildren {
  return text.split(mentionPattern).map((part, i) => (i % 2 ? <Mention raw={part} /> : part));
}

function link(href: string, label: ComponentChildren): ComponentChildren {
  return (
    <a
      href={href}
      title={href}
      target={href.startsWith(`${location.origin}/#/`) ? undefined : "_blank"}
      rel="noopener noreferrer"
    >
      {label}
    </a>
  );
}

function draw(given: Token, depth: number): ComponentChildren {
  if (given.type === "mention") return <Mention raw={given.raw} />;
  if (depth > maxDepth) return given.raw;
  const token = given as MarkedToken;
  const all = (tokens: Token[]) => tokens.map((child) => draw(child, depth + 1));
  switch (token.type) {
    case "paragraph":
      return <p dir="auto">{all(token.tokens)}</p>;
    case "heading":
      return (
        <p dir="auto">
          <strong>{all(token.tokens)}</strong>
        </p>
      );
    case "blockquote":
      return <blockquote dir="auto">{all(token.tokens)}</blockquote>;
    case "code":
      return <pre dir="ltr">{token.text}</pre>;
    case "table":
      return <pre dir="ltr">{token.raw.trimEnd()}</pre>;
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? (
        <ol dir="auto" start={Number(token.start)}>
          {items}
        </ol>
      ) : (
        <ul dir="auto">{items}</ul>
      );
    }
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <del>{all(token.tokens)}</del>;
    case "codespan":
      return <code>{token.text}</code>;
    // An image is a link too: loading it would tell its host who is reading.
    case "image":
    case "link":
      return /^(https?:\/\/|mailto:)/i.test(token.href)
        ? link(token.href, token.text.trim() ? all(token.tokens) : token.href)
        : token.raw;
    case "text":
      return token.tokens ? all(token.tokens) : token.raw;
    case "escape":
      return token.text;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    case "space":
      return null;
    default:
      return token.raw;
  }
}

function parse(text: string): ComponentChildren {
  return lex(text)?.map((token) => draw(token, 0)) ?? <p dir="auto">{withMentions(text)}</p>;
}

export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{parse(text)}</div>, [text]);
}
