import { account, api } from './account.svelte';
import { items, ok } from './api';
import { explain } from './notices.svelte';
import type { Schema } from './types';

async function allApprovals(cursor?: string): Promise<Schema<'OpenApproval'>[]> {
  const page = await ok(api.GET('/api/approvals', { params: { query: { cursor } } }));
  return page.next ? [...page.items, ...(await allApprovals(page.next))] : page.items;
}

/** What is in view on every page. */
class Overview {
  sessions = $state.raw<Schema<'SessionSummary'>[]>([]);
  approvals = $state.raw<Schema<'OpenApproval'>[]>([]);
  isHalted = $state(false);
  error = $state('');
  /** Counts the refreshes, so that a page can follow them. */
  round = $state(0);
  #asked = 0;

  readonly forPeople = $derived(this.approvals.filter((approval) => approval.about !== 'timer'));

  readonly refresh = async (): Promise<void> => {
    const [asked, key] = [++this.#asked, account.key];
    try {
      const [me, sessions, approvals, kill] = await Promise.all([
        account.me ?? ok(api.GET('/api/me')),
        items(api.GET('/api/sessions', { params: { query: { limit: 40 } } })),
        allApprovals(),
        ok(api.GET('/api/kill-switch')),
      ]);
      if (asked < this.round || key !== account.key) return;
      [this.sessions, this.approvals, this.isHalted, this.error] = [sessions, approvals, kill.on, ''];
      [account.me, this.round] = [me, asked];
    } catch (error) {
      this.error = explain(error);
    }
  };
}

export const overview = new Overview();
