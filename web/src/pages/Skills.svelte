<script lang="ts">
  import { account, api } from '../lib/account.svelte';
  import { items, named, ok } from '../lib/api';
  import { dotted } from '../lib/format';
  import { attempt, confirm } from '../lib/notices.svelte';
  import { Resource } from '../lib/resource.svelte';
  import type { Schema } from '../lib/types';
  import Code from '../parts/Code.svelte';
  import Dialog from '../parts/Dialog.svelte';
  import Form from '../parts/Form.svelte';
  import IconButton from '../parts/IconButton.svelte';
  import Listing from '../parts/Listing.svelte';
  import Page from '../parts/Page.svelte';
  import Words from '../parts/Words.svelte';

  const skills = new Resource(() => items(api.GET('/api/skills')));
  let draft = $state<{ source: string; offer?: Schema<'SkillOffer'> }>();

  async function submit() {
    if (!draft) return;
    const { source } = draft;
    const offer = await ok(api.POST('/api/skills', { body: { source, accept: draft.offer?.sha256 } }));
    draft = offer.installed ? undefined : { source, offer };
    skills.reload();
  }

  const turn = (name: string, enabled: boolean) =>
    attempt(() =>
      ok(api.PUT('/api/skills/{name}', { ...named(name), body: { enabled } })).then(skills.reload),
    );
  const remove = (name: string) =>
    confirm({ title: `Remove ${name}?`, text: 'Its files and its grants are removed.', yes: 'Remove' }, () =>
      ok(api.DELETE('/api/skills/{name}', named(name))).then(skills.reload),
    );
</script>

<Page about="Instructions, programs and plugins that agents load when a task needs them.">
  {#snippet actions()}
    {#if account.isAdmin}<button class="primary" onclick={() => (draft = { source: '' })}>
        Install a skill
      </button>{/if}
  {/snippet}
  <Listing
    from={skills}
    empty={['No skills', 'A folder with a `SKILL.md` is a skill. `pawl skills new` makes one to start from.']}
  >
    {#snippet row(skill)}
      <p>
        <strong>{skill.name}</strong>
        <span class={['badge', { good: skill.status === 'enabled', bad: skill.status === 'quarantined' }]}>
          {skill.status}
        </span>
      </p>
      <p>{skill.description}</p>
      <small>
        <Words text={dotted(skill.kind, skill.version, skill.source, ...skill.capabilities, skill.reason)} />
      </small>
    {/snippet}
    {#snippet actions({ name, status, sha256 })}
      {#if account.isAdmin && status !== 'not installed'}
        {const isOff = $derived(status === 'disabled' || status === 'quarantined')}
        <button onclick={() => turn(name, isOff)}>{isOff ? 'Turn on' : 'Turn off'}</button>
        {#if sha256}<IconButton icon="trash" label="Remove {name}" onclick={() => remove(name)} />{/if}
      {/if}
    {/snippet}
  </Listing>
</Page>
{#if draft}
  <Dialog title="Install a skill" close={() => (draft = undefined)}>
    <Form label={draft.offer ? `Install ${draft.offer.name}` : 'Look at it'} {submit}>
      <label class="field">
        Source
        <input required bind:value={draft.source} oninput={() => draft && (draft.offer = undefined)} />
        <small>A git URL, a name in the registry, or a folder or an archive where pawl runs.</small>
      </label>
      {#if draft.offer}<Code text={draft.offer.text} />{/if}
    </Form>
  </Dialog>
{/if}
