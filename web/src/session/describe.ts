// Events in a line of words.
import { compact, count, dotted, duration } from '../lib/format';
import type { Schema, SessionEvent, Tone } from '../lib/types';

const TELLING = ['command', 'pattern', 'path', 'query', 'name', 'method', 'url', 'question', 'task', 'text'];
const RULINGS = {
  accept: 'the goal is met',
  retry: 'trying again',
  escalate: 'a person must decide',
  unmet: 'the goal is not met',
};

/** Arguments may be JSON in a string. */
function fields(value: unknown): Record<string, unknown> {
  try {
    if (typeof value === 'string') value = JSON.parse(value);
  } catch {
    return {};
  }
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

/** The tool that a call reaches, and the arguments that say most. */
export function summary(call: Schema<'ToolCall'>): { name: string; subject: string } {
  const given = fields(call.arguments);
  if (call.name === 'use_tool' && typeof given.name === 'string')
    return summary({ ...call, name: given.name, arguments: given.arguments });
  const telling = TELLING.map((key) => given[key]).filter((value) => typeof value === 'string');
  const subject = telling.join(' ') || (Object.keys(given).length ? JSON.stringify(given) : '');
  return { name: call.name, subject: subject.slice(0, 300) };
}

/** For those that the chat mentions in passing. */
export function notice(event: SessionEvent): { text: string; tone: Tone } | undefined {
  const say = (text: string, tone: Tone = '') => ({ text, tone });
  switch (event.type) {
    case 'model_retrying':
      return say(`Trying again in ${duration(event.wait_ms)}: ${event.error.message}`, 'warn');
    case 'model_switched':
      return say(dotted(`Switched to ${event.to}`, event.error?.message), 'warn');
    case 'model_throttled':
      return say(`Waiting ${duration(event.wait_ms)} for the rate limit of ${event.model}`);
    case 'compacted':
      return say(`Compacted from ${compact(event.before)} to ${compact(event.after)} tokens`);
    case 'approval_decided':
      return say(
        dotted(
          `${event.verdict.replace(/^./, (first) => first.toUpperCase())} by ${event.principal} on ${event.device}`,
          event.text,
        ),
      );
    case 'guarded':
      return say(
        dotted(
          `The guardrail ${event.guardrail} ${event.blocked ? 'blocked' : 'masked part of'} a text`,
          event.blocked,
        ),
        'warn',
      );
    case 'hooked':
      return event.blocked || event.notices?.length
        ? say(dotted('A hook says', event.blocked, ...(event.notices ?? [])), 'warn')
        : undefined;
    case 'tainted':
      return say(`Tainted by ${event.source}`, 'warn');
    case 'taint_cleared':
      return say(`${event.principal} vouched for all that was read`);
    case 'judged':
      return say(
        `Attempt ${event.attempt}: ${Math.round(event.share * 100)}% of the criteria hold; ${RULINGS[event.verdict]}`,
      );
    case 'planned':
      return say(`The plan: ${event.steps?.map((step) => step.name).join(', ')}`);
    case 'message_sent':
      return say(
        `${event.from} ${event.handoff ? 'hands over to' : '→'} ${event.to}: ${event.text.slice(0, 300)}`,
      );
    case 'notified':
      return say(`From ${event.from}:\n${event.text}`, 'busy');
    case 'forked':
      return say(`Forked from ${event.from} in mid-run`);
    case 'rewound':
      return say(`Rewound to event ${event.to}; ${count(event.files.length, 'file')} restored`);
    default:
      return undefined;
  }
}

export function describe(event: SessionEvent): string {
  const called = (call: Schema<'ToolCall'>) => Object.values(summary(call)).join(' ');
  switch (event.type) {
    case 'run_started':
      return dotted(event.agent, event.model);
    case 'prompt_set':
      return `The system prompt and ${count(event.tools.length, 'tool')}`;
    case 'input_received':
    case 'noted':
    case 'hinted':
      return event.text;
    case 'recalled':
      return event.items.map((item) => item.label).join(', ');
    case 'model_replied':
      return dotted(event.text, ...event.tool_calls.map((call) => `→ ${called(call)}`));
    case 'call_requested':
    case 'call_made':
      return called(event.call);
    case 'tool_started':
      return dotted(event.name, event.gate.tier, event.gate.rule);
    case 'tool_finished':
      return dotted(event.name, event.output);
    case 'approval_requested':
      return event.prompt;
    case 'canvas_changed':
      return dotted(event.name, event.document ? `version ${event.version}` : 'closed');
    case 'step_started':
      return event.step;
    case 'step_finished':
      return dotted(event.step, event.error);
    case 'child_reported':
      return dotted(event.child, event.status);
    case 'files_changed':
      return count(event.files.length, 'file');
    case 'run_finished':
      return dotted(event.status, event.error?.message);
    default:
      return notice(event)?.text ?? '';
  }
}
