<script lang="ts">
  import { api } from '../lib/account.svelte';
  import { ok } from '../lib/api';
  import { lines } from '../lib/format';
  import { explain, toast } from '../lib/notices.svelte';
  import { Resource } from '../lib/resource.svelte';
  import Dialog from '../parts/Dialog.svelte';
  import Empty from '../parts/Empty.svelte';
  import Form from '../parts/Form.svelte';
  import Loaded from '../parts/Loaded.svelte';
  import Page from '../parts/Page.svelte';
  import Problem from '../parts/Problem.svelte';
  import Search from '../parts/Search.svelte';

  const config = new Resource(() => ok(api.GET('/api/config')));
  let query = $state('');
  let onlySet = $state(false);
  let draft = $state<{ key: string; text: string; old: unknown; isNew: boolean; error: string }>();

  const isSet = (key: string) => config.value?.sources[key] !== 'default';
  const shown = (value: unknown, between = ', ') =>
    [value ?? []]
      .flat()
      .map((part) => (typeof part === 'string' ? part : JSON.stringify(part)))
      .join(between);
  const sections = $derived.by(() => {
    const all = Object.entries(config.value?.settings ?? {}).filter(
      ([key]) => key.toLowerCase().includes(query.toLowerCase()) && (!onlySet || isSet(key)),
    );
    const sectionOf = (key: string) => key.split('.')[0] ?? '';
    return [...new Set(all.map(([key]) => sectionOf(key)))].map((name) => ({
      name,
      rows: all.filter(([key]) => sectionOf(key) === name),
    }));
  });

  const edit = (key: string, old: unknown) =>
    (draft = { key, text: shown(old, '\n'), old, isNew: !key, error: '' });
  const fits = (pattern: string) =>
    new RegExp(`^${pattern.replaceAll('.', '\\.').replace('*', '.+')}$`).test(draft?.key.trim() ?? '');
  const isList = $derived(config.value?.lists.some(fits));

  /** Of the type that the setting has. Where that is not known, whatever reads as JSON is JSON. */
  function typed(text: string, old: unknown): unknown {
    if (old !== null && text === shown(old, '\n')) return old;
    if (isList) return lines(text);
    try {
      return typeof old === 'string' ? text : JSON.parse(text);
    } catch {
      return text;
    }
  }

  async function save(value: unknown) {
    const { changes } = await ok(
      api.PUT('/api/config', { body: { settings: { [draft?.key.trim() ?? '']: value } } }),
    );
    toast(changes.length ? 'Saved. It counts from the next run.' : 'Nothing in force has changed.');
    draft = undefined;
    config.reload();
  }
</script>

<Page about="What is in force. A change is checked, and then written to `config.toml`.">
  {#snippet actions()}<button class="primary" onclick={() => edit('', null)}>Add a setting</button>{/snippet}
  <Search label="Find a setting" bind:query />
  <label class="check">
    <input type="checkbox" bind:checked={onlySet} />Only those that are not the default
  </label>
  <Loaded from={config}>
    {#snippet children({ sources })}
      {#each sections as { name, rows } (name)}
        <h2>{name}</h2>
        <ul class="list">
          {#each rows as [key, value] (key)}
            <li>
              <button title={sources[key]} onclick={() => edit(key, value)}>
                <span>{key}</span>
                <span class={['value cut', { set: isSet(key) }]}>{shown(value) || 'not set'}</span>
              </button>
            </li>
          {/each}
        </ul>
      {:else}
        <Empty
          title="No setting matches"
          text="One with a name of your own in it, such as `agents.NAME.model`, can be added."
        />
      {/each}
    {/snippet}
  </Loaded>
</Page>
{#if draft}
  <Dialog title={draft.isNew ? 'Add a setting' : draft.key} close={() => (draft = undefined)}>
    <Form label="Save" submit={() => save(typed(draft?.text ?? '', draft?.old))}>
      {#if draft.isNew}<label class="field">
          Key<input required placeholder="agents.NAME.model" bind:value={draft.key} />
        </label>{/if}
      <label class="field">
        Value{isList ? 's, one a line' : ''}
        {#if typeof draft.old === 'boolean'}
          <select bind:value={draft.text}><option>true</option><option>false</option></select>
        {:else if isList || String(draft.old).includes('\n')}
          <textarea rows="5" bind:value={draft.text}></textarea>
        {:else}
          <input required autocomplete="off" bind:value={draft.text} />
        {/if}
      </label>
      {#if !draft.isNew}<small>From: {config.value?.sources[draft.key]}</small>{/if}
      <Problem text={draft.error} />
      {#snippet more()}
        {#if draft && !draft.isNew && isSet(draft.key)}
          <button
            type="button"
            onclick={() => save(null).catch((error: unknown) => draft && (draft.error = explain(error)))}
          >
            Use the default
          </button>
        {/if}
      {/snippet}
    </Form>
  </Dialog>
{/if}

<style>
  h2 {
    margin-bottom: -0.5rem;
  }
  li button {
    flex-wrap: wrap;
    gap: 0 1rem;
    justify-content: space-between;
    width: 100%;
    padding: 0.45rem 1rem;
    border: 0;
    background: none;
    font-weight: 400;
    text-align: left;
  }
  .value {
    max-width: min(24rem, 100%);
    color: var(--muted);
    font: 0.85rem/1.6 var(--mono);
  }
  .set {
    color: var(--accent);
    font-weight: 600;
  }
</style>
