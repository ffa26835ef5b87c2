import type { Schema, Tone } from './types';

const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat('en', { numeric: 'auto' });

export function compact(count: number): string {
  return Math.abs(count) < 1 && count !== 0 ? String(+count.toPrecision(3)) : short.format(count);
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function dollars(usd: number | null | undefined): string {
  if (usd === null || usd === undefined) return '';
  if (usd > 0 && usd < 0.0001) return '<$0.0001';
  return `$${usd.toLocaleString('en', { minimumFractionDigits: 2, maximumFractionDigits: usd < 0.1 ? 4 : 2 })}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function tokens({ input_tokens, cached_tokens, output_tokens }: Schema<'Usage'>): string {
  const cached = cached_tokens ? ` (${Math.round((100 * cached_tokens) / input_tokens)}% cached)` : '';
  return input_tokens + output_tokens
    ? `${compact(input_tokens)} in${cached}, ${compact(output_tokens)} out`
    : '';
}

export function ago(time: string): string {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.05 ? 'within a minute' : 'just now';
  if (Math.abs(minutes) < 59.5) return relative.format(Math.round(minutes), 'minute');
  if (Math.abs(minutes) < 36 * 60) return relative.format(Math.round(minutes / 60), 'hour');
  return relative.format(Math.round(minutes / 1440), 'day');
}

export function moment(time: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

/** The parts that there are, with dots between. */
export function dotted(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(' · ');
}

/** For what a person approves: characters that take no room, pass for a space or turn text around, are spelled out. */
export function exact(text: string): string {
  return text.replace(/(?![\n\t ])[\p{C}\p{Z}]/gu, (hidden) => {
    return `\\u{${hidden.codePointAt(0)?.toString(16)}}`;
  });
}

/** Without the sequences that colour a terminal. */
export function plain(output: string): string {
  // eslint-disable-next-line no-control-regex
  return output.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, '');
}

export function lines(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
}

export const statusTones: Record<Schema<'Status'>, Tone> = {
  queued: 'busy',
  running: 'busy',
  waiting: 'warn',
  completed: 'good',
  failed: 'bad',
  stopped: 'warn',
  cancelled: '',
};
