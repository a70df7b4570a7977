import { InlineField, Input, TextArea } from '@grafana/ui';
import * as React from 'react';

export const labelWidth = 18;

interface TextProps {
  label: string;
  value: string | undefined;
  placeholder: string;
  tooltip?: string;
  /** Gets undefined for an empty text, so that the default applies again. */
  onChange: (value: string | undefined) => void;
  /** Called when the user has finished an edit. */
  onDone?: () => void;
}

/** Calls onDone only after an edit, so that tabbing through a form runs no query. */
function useEditing({ value, onChange, onDone }: TextProps) {
  const edited = React.useRef(false);
  const done = () => {
    edited.current = false;
    onDone?.();
  };
  const input = {
    id: React.useId(),
    value: value ?? '',
    onChange: (event: React.FormEvent<HTMLInputElement | HTMLTextAreaElement>) => {
      edited.current = true;
      onChange(event.currentTarget.value || undefined);
    },
    onBlur: () => {
      if (edited.current) {
        done();
      }
    },
  };
  return { input, done };
}

export function TextField(props: TextProps & { width?: number; type?: 'number' }) {
  const { input } = useEditing(props);
  return (
    <InlineField label={props.label} labelWidth={labelWidth} tooltip={props.tooltip}>
      <Input {...input} type={props.type} width={props.width ?? 40} placeholder={props.placeholder} />
    </InlineField>
  );
}

/** A query's text. Shift+Enter runs it. */
export function CodeField(props: TextProps) {
  const { input, done } = useEditing(props);
  return (
    <InlineField label={props.label} labelWidth={labelWidth} tooltip={props.tooltip} grow shrink>
      <TextArea
        {...input}
        rows={Math.max(2, input.value.split('\n').length)}
        placeholder={props.placeholder}
        spellCheck={false}
        style={{ fontFamily: 'monospace' }}
        onKeyDown={(event) => {
          if (event.key === 'Enter' && event.shiftKey) {
            event.preventDefault();
            done();
          }
        }}
      />
    </InlineField>
  );
}
