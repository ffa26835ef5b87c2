<script lang="ts">
  import { account, api } from '../lib/account.svelte';
  import { items, named, ok } from '../lib/api';
  import { ago, dotted, lines, moment, statusTones } from '../lib/format';
  import { attempt, confirm } from '../lib/notices.svelte';
  import { Resource } from '../lib/resource.svelte';
  import { go, href } from '../lib/route.svelte';
  import Dialog from '../parts/Dialog.svelte';
  import Form from '../parts/Form.svelte';
  import IconButton from '../parts/IconButton.svelte';
  import Listing from '../parts/Listing.svelte';
  import Page from '../parts/Page.svelte';

  const blank = {
    name: '',
    at: '',
    prompt: '',
    agent: '',
    workflow: '',
    allow: '',
    deliver: '',
    tz: Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  const schedules = new Resource(() => items(api.GET('/api/schedules')));
  let draft = $state<typeof blank>();
  let chosen = $state('');
  const firings = new Resource(async () =>
    chosen ? items(api.GET('/api/schedules/{name}/firings', named(chosen))) : [],
  );

  async function submit() {
    if (!draft) return;
    const { name, at, tz, prompt, agent, workflow, allow, deliver } = draft;
    const body = {
      at,
      prompt,
      tz: tz || null,
      agent: agent || null,
      workflow: workflow || null,
      allow: lines(allow),
      deliver: lines(deliver),
    };
    await ok(api.PUT('/api/schedules/{name}', { ...named(name.trim()), body }));
    draft = undefined;
    schedules.reload();
  }

  const fire = (name: string) =>
    attempt(async () => go('s', (await ok(api.POST('/api/schedules/{name}/firings', named(name)))).session));
  const remove = (name: string) =>
    confirm({ title: `Remove ${name}?`, text: 'It runs no more. Its sessions stay.', yes: 'Remove' }, () =>
      ok(api.DELETE('/api/schedules/{name}', named(name))).then(schedules.reload),
    );
</script>

<Page about="Tasks that run by themselves.">
  {#snippet actions()}
    {#if account.isAdmin}<button class="primary" onclick={() => (draft = { ...blank })}>
        Add a schedule
      </button>{/if}
  {/snippet}
  <Listing
    from={schedules}
    empty={['No schedules', 'Ask an agent to do something every morning, or add that here.']}
  >
    {#snippet row(schedule)}
      <p><strong>{schedule.name}</strong> <code>{schedule.at}</code></p>
      <p class="cut">{dotted(schedule.workflow && `Workflow ${schedule.workflow}`, schedule.prompt)}</p>
      <small>
        {dotted(
          schedule.next ? `Next ${ago(schedule.next)}` : 'Done',
          schedule.tz,
          !!schedule.deliver?.length && `to ${schedule.deliver.join(', ')}`,
          !schedule.added && 'from the settings',
        )}
      </small>
    {/snippet}
    {#snippet actions({ name, added })}
      <button onclick={() => (chosen = name)}>History</button>
      {#if account.mayAct}
        <button onclick={() => fire(name)}>Run now</button>
        {#if added}<IconButton icon="trash" label="Remove {name}" onclick={() => remove(name)} />{/if}
      {/if}
    {/snippet}
  </Listing>
</Page>
{#if chosen}
  <Dialog title="History of {chosen}" close={() => (chosen = '')}>
    <Listing from={firings} empty={['It has not run yet', 'Each run shows here, with its deliveries.']}>
      {#snippet row({ time, session, deliveries })}
        {#if session}<a href={href('s', session)}>{moment(time)}</a>{:else}{moment(time)}{/if}
        {#each deliveries as { to, fate, error }, place (place)}<small>
            {dotted(to, fate ?? 'pending', error)}
          </small>{/each}
      {/snippet}
      {#snippet actions({ status, outcome })}<span class="badge {status && statusTones[status]}">
          {status ?? outcome}
        </span>{/snippet}
    </Listing>
  </Dialog>
{/if}
{#if draft}
  <Dialog title="Add a schedule" close={() => (draft = undefined)}>
    <Form label="Add" {submit}>
      <label class="field">Name<input required bind:value={draft.name} /></label>
      <div class="pair">
        <label class="field">
          When<input required placeholder="0 8 * * 1-5, or every 30m" bind:value={draft.at} />
        </label>
        <label class="field">Time zone<input bind:value={draft.tz} /></label>
      </div>
      <label class="field">
        Task<textarea rows="3" required={!draft.workflow} bind:value={draft.prompt}></textarea>
      </label>
      <details>
        <summary>More</summary>
        <div class="pair">
          <label class="field">Agent<input bind:value={draft.agent} /></label>
          <label class="field">Workflow<input bind:value={draft.workflow} /></label>
          <label class="field">
            Deliver to, one a line<textarea placeholder="channel:telegram" bind:value={draft.deliver}
            ></textarea>
          </label>
          <label class="field">
            Allow, one rule a line<textarea placeholder="shell(git fetch)" bind:value={draft.allow}
            ></textarea>
          </label>
        </div>
      </details>
    </Form>
  </Dialog>
{/if}
