<script lang="ts">
  import { account, api } from '../lib/account.svelte';
  import { items, named, ok } from '../lib/api';
  import { dotted } from '../lib/format';
  import { attempt, confirm, toast } from '../lib/notices.svelte';
  import { Resource } from '../lib/resource.svelte';
  import type { Schema } from '../lib/types';
  import Dialog from '../parts/Dialog.svelte';
  import Form from '../parts/Form.svelte';
  import IconButton from '../parts/IconButton.svelte';
  import Listing from '../parts/Listing.svelte';
  import Page from '../parts/Page.svelte';
  import Words from '../parts/Words.svelte';

  const channels = new Resource(() => items(api.GET('/api/channels')));
  const people = new Resource(async () => (account.isAdmin ? items(api.GET('/api/channels/people')) : []));
  const services = new Resource(async () =>
    account.isAdmin ? items(api.GET('/api/channels/services')) : [],
  );
  let draft = $state<{ service: string; name: string; settings: Record<string, string> }>();
  const service = $derived(services.value?.find(({ name }) => name === draft?.service));
  let pairing = $state<Schema<'Pairing'>>();

  $effect(() => {
    if (channels.value?.every(({ connected, fault }) => connected || fault) !== false) return;
    const timer = setTimeout(channels.reload, 1500);
    return () => clearTimeout(timer);
  });

  function done() {
    draft = pairing = undefined;
    [channels, people].forEach(({ reload }) => reload());
  }

  const report = ({ name, bot, warnings }: Schema<'Checked'>) =>
    toast(dotted(`${name} works, as ${bot}`, ...warnings), warnings.length > 0);

  async function add() {
    if (!draft) return;
    const settings = Object.fromEntries(
      Object.entries(draft.settings)
        .map(([key, value]) => [key, value.trim()])
        .filter(([, value]) => value),
    );
    report(
      await ok(
        api.POST('/api/channels', {
          body: { service: draft.service, name: draft.name.trim() || null, settings },
        }),
      ),
    );
    done();
  }

  const pair = async () => pairing && ok(api.POST('/api/channels/pairings', { body: pairing })).then(done);
  const test = (name: string) =>
    attempt(() => ok(api.POST('/api/channels/{name}/tests', named(name))).then(report));
  const remove = (name: string) =>
    confirm(
      { title: `Remove ${name}?`, text: 'Its bot stops answering. Its sessions stay.', yes: 'Remove' },
      () => ok(api.PUT('/api/config', { body: { settings: { [`channels.${name}`]: null } } })).then(done),
    );
  const unpair = (who: string) =>
    confirm(
      {
        title: `Unpair ${who}?`,
        text: 'They can write no more, until they are paired again.',
        yes: 'Unpair',
      },
      () => ok(api.DELETE('/api/channels/people/{name}', named(who))).then(done),
    );
</script>

<Page about="Talk to pawl from Telegram, Discord, Slack or WhatsApp.">
  {#snippet actions()}
    {#if account.isAdmin}
      {#if channels.value?.length}<button onclick={() => (pairing = { code: '', principal: 'guest' })}>
          Pair someone
        </button>{/if}
      <button class="primary" onclick={() => (draft = { service: 'telegram', name: '', settings: {} })}>
        Add a channel
      </button>
    {/if}
  {/snippet}
  <Listing from={channels} empty={['No channels', "With a bot's token, pawl is in your pocket in a minute."]}>
    {#snippet row({ name, service, dm, people, pairing, connected, fault })}
      <p>
        <strong>{name}</strong>
        <span class={['badge', { good: connected, bad: fault }]}>
          {connected ? 'connected' : fault ? 'failed' : 'connecting'}
        </span>
      </p>
      <small>
        {dotted(
          service,
          `direct messages: ${dm}`,
          `${people} known`,
          pairing > 0 && `${pairing} waiting to be paired`,
        )}
      </small>
      {#if fault}<p class="note bad"><Words text={fault} /></p>{/if}
    {/snippet}
    {#snippet actions({ name })}
      {#if account.isAdmin}
        <button onclick={() => test(name)}>Test</button>
        <IconButton icon="trash" label="Remove {name}" onclick={() => remove(name)} />
      {/if}
    {/snippet}
  </Listing>
  {#if account.isAdmin && channels.value?.length}
    <h2>People</h2>
    <Listing
      from={people}
      empty={['Nobody is paired', 'Write to the bot. It answers with a code, for “Pair someone”.']}
    >
      {#snippet row({ channel, id, principal })}<p>
          {channel}:{id} <span class="badge">{principal}</span>
        </p>{/snippet}
      {#snippet actions({ channel, id })}<button class="danger" onclick={() => unpair(`${channel}:${id}`)}>
          Unpair
        </button>{/snippet}
    </Listing>
  {/if}
</Page>
{#if pairing}
  <Dialog title="Pair someone" close={() => (pairing = undefined)}>
    <Form label="Pair" submit={pair}>
      <label class="field">
        The code that the bot gave them<input required autocomplete="off" bind:value={pairing.code} />
      </label>
      <label class="field">
        They are
        <select bind:value={pairing.principal}>
          <option value="guest">a guest, with few tools</option><option value="owner">
            the owner, with all tools and approvals
          </option>
        </select>
      </label>
    </Form>
  </Dialog>
{/if}
{#if draft}
  <Dialog title="Add a channel" close={() => (draft = undefined)}>
    <Form label="Check and add" submit={add}>
      <label class="field">
        Service
        <select bind:value={draft.service} onchange={() => draft && (draft.settings = {})}>
          {#each services.value ?? [] as { name } (name)}<option value={name}>{name}</option>{/each}
        </select>
      </label>
      <p class="note"><Words text={service?.guide ?? ''} /></p>
      {#each service?.fields ?? [] as { key, secret } (key)}
        <label class="field">
          The {key.replaceAll('_', ' ')}<input
            required
            type={secret ? 'password' : 'text'}
            autocomplete="off"
            bind:value={draft.settings[key]}
          />
        </label>
      {/each}
      <details>
        <summary>More</summary>
        <div class="pair">
          <label class="field">Name<input placeholder={draft.service} bind:value={draft.name} /></label>
          <label class="field">
            Address of the API<input type="url" bind:value={draft.settings.api_url} />
          </label>
        </div>
      </details>
    </Form>
  </Dialog>
{/if}
