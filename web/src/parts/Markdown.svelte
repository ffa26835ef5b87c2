<!-- Tokens become elements and text nodes, so nothing is ever read as HTML. An image is a link to it. -->
<script lang="ts">
  import type { MarkedToken, Token } from 'marked';
  import { parse, unescaped } from '../lib/markdown';
  import Code from './Code.svelte';
  import Copy from './Copy.svelte';
  import Link from './Link.svelte';
  import Scroll from './Scroll.svelte';

  const { text }: { text: string } = $props();
  const parsed = $derived(parse(text));
</script>

{#snippet draw(tokens: Token[])}
  {#each tokens as MarkedToken[] as token, place (place)}
    {#if token.type === 'paragraph'}
      <p>{@render draw(token.tokens)}</p>
    {:else if token.type === 'heading'}
      <svelte:element this={`h${Math.min(token.depth + 1, 6)}`}>{@render draw(token.tokens)}</svelte:element>
    {:else if token.type === 'code'}
      <div class="fence">
        <div class="row"><small class="grow cut">{token.lang}</small><Copy text={token.text} /></div>
        <Code text={token.text} height="none" />
      </div>
    {:else if token.type === 'list'}
      <svelte:element
        this={token.ordered ? 'ol' : 'ul'}
        start={token.ordered ? Number(token.start) : undefined}
      >
        {#each token.items as item, line (line)}<li>{@render draw(item.tokens)}</li>{/each}
      </svelte:element>
    {:else if token.type === 'table'}
      <Scroll>
        <table>
          <thead>
            <tr>
              {#each token.header as cell, column (column)}<th style:text-align={cell.align}>
                  {@render draw(cell.tokens)}
                </th>{/each}
            </tr>
          </thead>
          <tbody>
            {#each token.rows as row, line (line)}
              <tr>
                {#each row as cell, column (column)}<td style:text-align={cell.align}>
                    {@render draw(cell.tokens)}
                  </td>{/each}
              </tr>
            {/each}
          </tbody>
        </table>
      </Scroll>
    {:else if token.type === 'blockquote' || token.type === 'strong' || token.type === 'em' || token.type === 'del'}
      <svelte:element this={token.type}>{@render draw(token.tokens)}</svelte:element>
    {:else if token.type === 'link'}
      <Link to={unescaped(token.href)}>{@render draw(token.tokens)}</Link>
    {:else if token.type === 'image'}
      <Link to={unescaped(token.href)}>[image{token.text && `: ${token.text}`}]</Link>
    {:else if token.type === 'codespan'}
      <code>{token.text}</code>
    {:else if token.type === 'checkbox'}
      {token.checked ? '☑ ' : '☐ '}
    {:else if token.type === 'hr'}
      <hr />
    {:else if token.type === 'br'}
      <br />
    {:else if token.type === 'html'}
      <span class="words">{token.raw}</span>
    {:else if token.type === 'text' && token.tokens}
      {@render draw(token.tokens)}
    {:else if token.type === 'text' || token.type === 'escape'}
      {unescaped(token.text)}
    {/if}
  {/each}
{/snippet}

<div class="markdown">
  {#if parsed}{@render draw(parsed)}{:else}<p class="words">{text}</p>{/if}
</div>

<style>
  .markdown {
    display: grid;
    gap: 0.65rem;
    grid-template-columns: 100%;
    line-height: 1.6;
  }
  .markdown :global {
    h2 {
      font-size: 1.25rem;
    }
    h3 {
      font-size: 1.1rem;
    }
    ul,
    ol {
      padding-left: 1.5rem;
    }
    li + li,
    :is(li, blockquote) > p + * {
      margin-top: 0.25rem;
    }
    blockquote {
      padding-left: 0.8rem;
      border-left: 3px solid var(--edge);
      color: var(--muted);
    }
  }
  .fence {
    border-radius: 8px;
    background: var(--well);
  }
  .fence > .row {
    margin-bottom: -0.35rem;
    padding: 0.15rem 0.25rem 0 0.75rem;
  }
</style>
