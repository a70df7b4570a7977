import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  closeCompletion,
  moveCompletionSelection,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, insertNewlineAndIndent } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { Compartment, EditorState, StateEffect, StateField, type Extension } from "@codemirror/state";
import { Decoration, EditorView, keymap, placeholder } from "@codemirror/view";
import { PromQLExtension } from "@prometheus-io/codemirror-promql";
import type { Client } from "../api/client";
import { isNrql } from "../lib/nrql";
import { nrql } from "./nrqlLanguage";
import { style } from "./style";

/** Carries the server's complaint about the query in the editor, or none. */
export const showError = StateEffect.define<string | undefined>();

/** Finds the word at the line and column that a complaint names, in either language's wording. */
function blamed(state: EditorState, message: string): { from: number; to: number } | undefined {
  const match = /at line (\d+), column (\d+)/.exec(message) ?? /(\d+):(\d+): parse error/.exec(message);
  if (!match || state.doc.length === 0) return undefined;
  const line = state.doc.line(Math.max(1, Math.min(Number(match[1]), state.doc.lines)));
  const from = Math.max(0, Math.min(line.from + Number(match[2]), state.doc.length) - 1);
  return { from, to: Math.max(from + 1, state.wordAt(from)?.to ?? 0) };
}

const errorMark = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, docChanged, state }) {
    const effect = effects.find((e) => e.is(showError));
    if (!effect) return docChanged ? Decoration.none : marks;
    const title = effect.value ?? "";
    const at = blamed(state, title);
    if (!at) return Decoration.none;
    return Decoration.set(Decoration.mark({ class: "blamed", attributes: { title } }).range(at.from, at.to));
  },
  provide: (field) => EditorView.decorations.from(field),
});

/** Switches between the two languages as the text comes to look like one or the other. */
function detectedLanguage(client: Client, text: string): Extension {
  const remote = { apiPrefix: "api/v1", fetchFn: client.fetch.bind(client) };
  const languages = { promql: new PromQLExtension().setComplete({ remote }).asExtension(), nrql: nrql(client) };
  const languageOf = (query: string) => (isNrql(query) ? languages.nrql : languages.promql);
  const slot = new Compartment();
  const follow = EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
    const language = docChanged && languageOf(newDoc.toString());
    return language && language !== slot.get(startState) ? { effects: slot.reconfigure(language) } : null;
  });
  return [slot.of(languageOf(text)), follow];
}

export function extensions(client: Client, text: string, onRun: () => void): Extension {
  const run = (view: EditorView) => {
    closeCompletion(view);
    onRun();
    return true;
  };
  const acceptFirst = (view: EditorView) =>
    acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view));
  return [
    detectedLanguage(client, text),
    // With nothing selected at first, Enter runs what was typed and never a guess.
    autocompletion({ icons: false, selectOnOpen: false }),
    keymap.of([
      { key: "Enter", run, shift: insertNewlineAndIndent },
      { key: "Mod-Enter", run },
      { key: "Tab", run: acceptFirst },
      ...closeBracketsKeymap,
      ...defaultKeymap,
      ...historyKeymap,
    ]),
    history(),
    closeBrackets(),
    bracketMatching(),
    errorMark,
    style,
    placeholder("PromQL or NRQL. Enter runs it."),
    EditorView.lineWrapping,
    EditorView.contentAttributes.of({ "aria-label": "Query" }),
    EditorView.cspNonce.of(document.documentElement.dataset.nonce ?? ""),
  ];
}
