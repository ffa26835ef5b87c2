<script lang="ts">
  import { api } from '../lib/account.svelte';
  import { items, named, ok } from '../lib/api';
  import { count, dotted, lines } from '../lib/format';
  import { confirm } from '../lib/notices.svelte';
  import { Resource } from '../lib/resource.svelte';
  import Code from '../parts/Code.svelte';
  import Dialog from '../parts/Dialog.svelte';
  import Form from '../parts/Form.svelte';
  import IconButton from '../parts/IconButton.svelte';
  import Listing from '../parts/Listing.svelte';
  import Loaded from '../parts/Loaded.svelte';
  import Page from '../parts/Page.svelte';
  import Words from '../parts/Words.svelte';

  const TONES = { ready: 'good', changed: 'warn', needs_login: 'warn', failed: 'bad' };
  const blank = { name: '', target: '', pairs: '', sandbox: false };
  const servers = new Resource(() => items(api.GET('/api/mcp')));
  let draft = $state<typeof blank>();
  const isRemote = $derived(/^https?:\/\//i.test(draft?.target.trim() ?? ''));
  let chosen = $state('');
  const server = new Resource(async () =>
    chosen ? ok(api.GET('/api/mcp/{name}', named(chosen))) : undefined,
  );

  async function submit() {
    if (!draft) return;
    const target = Array.from(
      draft.target.matchAll(/"([^"]*)"|'([^']*)'|\S+/g),
      ([word, double, single]) => double ?? single ?? word,
    );
    const pairs = lines(draft.pairs).map((line) => {
      const [, name, value] = /^([^=:\s]+)\s*[=:]\s*(.*)$/.exec(line) ?? [];
      if (!name) throw new Error(`Write each line as ${isRemote ? 'Name: value' : 'NAME=value'}.`);
      return [name, value ?? ''] as const;
    });
    const body = isRemote
      ? { target, headers: Object.fromEntries(pairs) }
      : { target, env: Object.fromEntries(pairs), sandbox: draft.sandbox };
    await ok(api.PUT('/api/mcp/{name}', { ...named(draft.name.trim()), body }));
    draft = undefined;
    servers.reload();
  }

  async function trust(digest: string) {
    await ok(api.POST('/api/mcp/{name}/trust', { ...named(chosen), body: { digest } }));
    [server, servers].forEach(({ reload }) => reload());
  }

  const remove = (name: string) =>
    confirm(
      { title: `Remove ${name}?`, text: 'Agents lose its tools, and its login is forgotten.', yes: 'Remove' },
      () => ok(api.DELETE('/api/mcp/{name}', named(name))).then(servers.reload),
    );
</script>

<Page about="Programs and services that give agents more tools.">
  {#snippet actions()}<button class="primary" onclick={() => (draft = { ...blank })}>
      Add a server
    </button>{/snippet}
  <Listing
    from={servers}
    empty={[
      'No MCP servers',
      'Add one by its command or its address. Its tools pass the same rules as all others.',
    ]}
  >
    {#snippet row({ name, state, target, tools, error })}
      <p><strong>{name}</strong> <span class="badge {TONES[state]}">{state.replace('_', ' ')}</span></p>
      <small>{dotted(target, typeof tools === 'number' && count(tools, 'tool'))}</small>
      {#if error}<p class="note {TONES[state]}"><Words text={error} /></p>{/if}
    {/snippet}
    {#snippet actions({ name, state })}
      {#if state === 'ready' || state === 'changed'}<button onclick={() => (chosen = name)}>
          {state === 'ready' ? 'Tools' : 'Review'}
        </button>{/if}
      <IconButton icon="trash" label="Remove {name}" onclick={() => remove(name)} />
    {/snippet}
  </Listing>
</Page>
{#if chosen}
  <Dialog title="What {chosen} offers" wide close={() => (chosen = '')}>
    <Loaded from={server}>
      {#snippet children(loaded)}
        {#if loaded?.changes.length}
          <Form label="Trust the new tools" submit={() => trust(loaded.digest)}>
            <p class="note warn">It now describes these tools otherwise than when you trusted it.</p>
            {#each loaded.changes as text, place (place)}<Code {text} isDiff />{/each}
          </Form>
        {/if}
        {#each loaded?.offers ?? [] as offer, place (place)}
          <p>
            <code>{offer.name}</code> <span class="badge">{offer.kind.replace('_', ' ')}</span><br /><small>
              {offer.description}
            </small>
          </p>
        {/each}
      {/snippet}
    </Loaded>
  </Dialog>
{/if}
{#if draft}
  <Dialog title="Add an MCP server" close={() => (draft = undefined)}>
    <Form label="Add" {submit}>
      <label class="field">Name<input required bind:value={draft.name} /></label>
      <label class="field">
        Command or address<input required placeholder="npx -y some-server" bind:value={draft.target} />
      </label>
      <label class="field">
        {isRemote ? 'Headers' : 'Variables'}, one a line<textarea
          placeholder={isRemote ? 'Name: value' : 'NAME=value'}
          bind:value={draft.pairs}></textarea>
      </label>
      {#if !isRemote}<label class="check">
          <input type="checkbox" bind:checked={draft.sandbox} />Run it in the sandbox
        </label>{/if}
    </Form>
  </Dialog>
{/if}
