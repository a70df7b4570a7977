import { EditorView } from "@codemirror/view";
import { useContext, useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { ClientContext } from "../api/useLoad";
import { extensions, showError } from "./setup";

interface Props {
  text: string;
  /** Is marked in the text, if it names a place. */
  error?: Error;
  onChange: (text: string) => void;
  onRun: (text: string) => void;
}

export function Editor(props: Props) {
  const { text, error } = props;
  const client = useContext(ClientContext);
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | undefined>(undefined);
  const latest = useRef(props);
  useLayoutEffect(() => void (latest.current = props));

  useLayoutEffect(() => {
    const doc = latest.current.text;
    const editor: EditorView = new EditorView({
      doc,
      parent: host.current ?? undefined,
      extensions: [
        extensions(client, doc, () => latest.current.onRun(editor.state.doc.toString())),
        EditorView.updateListener.of((u) => u.docChanged && latest.current.onChange(u.state.doc.toString())),
      ],
    });
    view.current = editor;
    if (!doc) editor.focus();
    return () => editor.destroy();
  }, [client]);

  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && doc.toString() !== text) view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: text } });
  }, [text]);

  useEffect(() => view.current?.dispatch({ effects: showError.of(error?.message) }), [error]);

  return <div class="editor grow" ref={host} />;
}
