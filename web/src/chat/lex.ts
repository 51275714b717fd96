import { Lexer, Marked, type Token, type TokensList } from "marked";

export const mentionPattern = /(<@[^<>\n]+>|<!channel>|<!here>)/;
const leadingMention = new RegExp(`^${mentionPattern.source}`);

const never = () => undefined;
const marked = new Marked({
  breaks: true,
  // What looks like HTML or a link's definition stays in view, as text.
  tokenizer: { html: never, tag: never, def: never },
  extensions: [
    {
      name: "mention",
      level: "inline",
      tokenizer(source) {
        const raw = leadingMention.exec(source)?.[0];
        return raw ? { type: "mention", raw } : undefined;
      },
    },
  ],
});

/** Parsing takes time in the square of nesting and of marks, so without a budget one message could freeze every reader's page. */
class BoundedLexer extends Lexer {
  #charsLeft = 100_000;
  #marksLeft = 1000;

  override blockTokens(source: string, tokens?: Token[], clipped?: boolean): TokensList {
    // Each level of nesting reads its text again, and costs something even if that is short.
    this.#charsLeft -= source.length + 100;
    if (this.#charsLeft < 0) throw new RangeError("too much nesting");
    return super.blockTokens(source, tokens, clipped) as TokensList;
  }

  override inlineTokens(source: string, tokens?: Token[]): Token[] {
    this.#marksLeft -= source.match(/[*_~[`]+/g)?.length ?? 0;
    if (this.#marksLeft < 0) throw new RangeError("too many marks");
    return super.inlineTokens(source, tokens);
  }
}

/** Gives undefined for a text that is to be shown as it was typed. */
export function lex(text: string): Token[] | undefined {
  try {
    return new BoundedLexer(marked.defaults).lex(text);
  } catch {
    return undefined;
  }
}

/** A text without its formatting. Its mentions stay. */
export function unformatted(text: string): string {
  const plain = (token: Token): string => {
    const inner: Token[] | undefined = "items" in token ? token.items : "tokens" in token ? token.tokens : undefined;
    const words = inner?.map(plain).join("") ?? ("text" in token ? token.text : token.raw);
    return ["paragraph", "heading", "list_item", "code"].includes(token.type) ? `${words} ` : words;
  };
  return lex(text)?.map(plain).join("") ?? text;
}
