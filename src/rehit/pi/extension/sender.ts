// The sending side of rehit's dedup protocol. Offsets count bytes, so texts are held as Latin-1, a byte a character.
import { createHash } from "node:crypto";

type Piece = { at: number; data: string; hash: string; place: string };
type Post = (init: RequestInit) => Promise<Response>;
type Part = [number, number] | string;
/** The latest piece that one gateway has said it holds, by its place in the body. */
export type Held = Map<string, Piece>;
export type Turn = { response: Response; prompt: string; sent: number; reason: string };

const FIELDS = ["system", "instructions", "systemInstruction", "tools"];
const [SMALLEST_PIECE, LARGEST_PIECE, MOST_PIECES] = [256, 4 * 2 ** 20, 16];

const bytesOf = (text: string) => Buffer.from(text).toString("latin1");
const textOf = (bytes: string) => Buffer.from(bytes, "latin1").toString();
const linesOf = (bytes: string) => bytes.split(/(?<=\\n|\},)/);
const isPrompt = (piece: Piece) => !piece.place.endsWith("tools");

function* valuesOf(request: Record<string, any>): Generator<[string, unknown]> {
  for (const [name, value] of Object.entries(request)) {
    if (FIELDS.includes(name)) yield [name, value];
    if (!["messages", "input"].includes(name) || !Array.isArray(value)) continue;
    for (const [index, item] of value.entries()) {
      if (!item.tools && !["system", "developer"].includes(item.role)) break;
      yield [`${index} ${item.tools ? "tools" : "message"}`, item];
    }
  }
}

function piecesOf(request: object, body: string): Piece[] {
  const pieces: Piece[] = [];
  let end = 0;
  for (const [place, value] of valuesOf(request)) {
    const data = bytesOf(JSON.stringify(value));
    const at = body.indexOf(data, end);
    if (at < 0 || data.length < SMALLEST_PIECE || data.length > LARGEST_PIECE) continue;
    pieces.push({ at, data, place, hash: createHash("sha256").update(data, "latin1").digest("hex") });
    end = at + data.length;
  }
  return pieces.slice(0, MOST_PIECES);
}

function partsBetween(base: string, data: string): Part[] {
  const starts = new Map<string, number>();
  linesOf(base).reduce((at, line) => (starts.set(line, at), at + line.length), 0);
  const parts: Part[] = [];
  for (const line of linesOf(data)) {
    const [last, start] = [parts.at(-1), starts.get(line)];
    if (Array.isArray(last) && base.startsWith(line, last[1])) last[1] += line.length;
    else parts.push(start === undefined ? textOf(line) : [start, start + line.length]);
  }
  return parts;
}

function referTo({ at, data, hash }: Piece, base?: Piece): string | undefined {
  if (!base) return undefined;
  const edit = base.hash === hash ? [] : [base.hash, partsBetween(base.data, data)];
  const reference = bytesOf(JSON.stringify([at, hash, ...edit]));
  return reference.length < data.length ? reference : undefined;
}

/** Sends a request by reference where it can. `whyInFull` forbids references, and "disabled" offers too. */
export async function send(post: Post, init: RequestInit, held: Held, whyInFull = ""): Promise<Turn> {
  const [request, body] = [JSON.parse(init.body as string), bytesOf(init.body as string)];
  const pieces = piecesOf(request, body);
  const [references, offers]: string[][] = [[], []];
  let [rest, end, sent, prompt] = ["", 0, 0, ""];
  let reason = request.thread?.type === "continue" ? "thread" : "no-prompt";
  for (const piece of pieces) {
    const base = whyInFull ? undefined : held.get(piece.place);
    const reference = referTo(piece, base);
    if (reference) {
      references.push(reference);
      rest += body.slice(end, piece.at);
      end = piece.at + piece.data.length;
    } else offers.push(`${piece.at}-${piece.at + piece.data.length}`);
    if (!isPrompt(piece)) continue;
    prompt += piece.data;
    sent += (reference ?? piece.data).length;
    if (!reference) reason = whyInFull || "new";
    else if (!["new", "edited"].includes(reason)) reason = base!.hash === piece.hash ? "unchanged" : "edited";
  }

  const headers = new Headers(init.headers);
  const outgoing = { ...init, headers };
  if (offers.length && whyInFull !== "disabled") headers.set("x-rehit-hold", offers.join(","));
  if (references.length) {
    headers.set("content-type", "application/vnd.rehit.dedup");
    headers.delete("content-length");
    outgoing.body = textOf(`rehit-dedup/1 [${references.join(",")}]\n${rest}${body.slice(end)}`);
  }
  const response = await post(outgoing);
  const hashes = response.headers.get("x-rehit-held");
  if (hashes === null && references.length) {
    await response.body?.cancel().catch(() => {});
    held.clear();
    const again = await send(post, init, held, "resent");
    return { ...again, sent: again.sent + sent };
  }
  for (const piece of pieces) if (hashes?.includes(piece.hash)) held.set(piece.place, piece);
  if (hashes === null && prompt && whyInFull !== "disabled") reason = "no-gateway";
  return { response, prompt, sent, reason };
}
