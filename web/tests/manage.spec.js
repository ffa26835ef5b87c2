import { button, expect, link, replies, test } from './harness.js';

const rows = (page) => page.getByRole('main').getByRole('listitem');

async function add(page, opener, fields, submit) {
  await button(page, opener).click();
  for (const [label, text] of Object.entries(fields))
    await page.getByRole('dialog').getByLabel(label).first().fill(text);
  await button(page.getByRole('dialog'), submit).click();
}

async function remove(page, opener, yes) {
  await button(page, opener).click();
  await button(page.getByRole('dialog'), yes).click();
  await expect(rows(page)).toHaveCount(0);
}

test('memories and documents are added, found and removed', async ({ page, serve }) => {
  const pawl = await serve(undefined, '', { 'docs/tea.md': 'Steep oolong for three minutes.' });
  await pawl.open('memory');
  await add(page, 'Add a memory', { Text: 'I drink coffee' }, 'Remember');
  await add(page, 'Correct', { Text: 'I drink tea' }, 'Remember');
  await expect(rows(page)).toContainText(['I drink tea']);
  expect(await pawl.run('memory', 'search', 'drink')).not.toContain('coffee');
  await remove(page, 'Forget', 'Forget');

  await link(page, 'Knowledge').click();
  await add(page, 'Add documents', { 'File, folder': 'missing' }, 'Add');
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('missing');
  await page.getByLabel('File, folder').fill('docs');
  await button(page, 'Add').click();
  await expect(rows(page)).toContainText(['docs/tea.md']);
  await page.getByRole('searchbox').fill('oolong');
  await expect(rows(page)).toContainText(['three minutes']);
  await page.getByRole('searchbox').fill('');
  await remove(page, 'Remove', 'Remove');
});

test('a schedule is added, run and removed', async ({ page, serve }) => {
  const pawl = await serve();
  await pawl.open('schedules');
  await add(page, 'Add a schedule', { Name: 'brief', When: '0 8 1 1 *', Task: 'the news' }, 'Add');
  await button(page, 'Run now').click();
  await expect(replies(page)).toContainText('the news');
  await page.goBack();
  await button(page, 'History').click();
  await expect(page.getByRole('dialog')).toContainText('completed');
  await button(page, 'Close').click();
  await remove(page, 'Remove brief', 'Remove');
});

test('a skill is looked at, installed, turned off and removed', async ({ page, serve }) => {
  const pawl = await serve(undefined, '', {
    'haiku/SKILL.md': '---\nname: haiku\ndescription: Write a haiku\n---\nCount syllables.\n',
  });
  await pawl.open('skills');
  await add(page, 'Install a skill', { Source: './haiku' }, 'Look at it');
  await expect(page.getByRole('dialog')).toContainText('It asks for no capabilities');
  expect(await pawl.run('skills', 'list')).not.toContain('haiku');
  await button(page, 'Install haiku').click();
  await button(page, 'Turn off').click();
  await expect(rows(page)).toContainText(['disabled']);
  await remove(page, 'Remove haiku', 'Remove');
});

test('an MCP server is added, listed and removed', async ({ page, serve }) => {
  const pawl = await serve();
  await pawl.open('mcp');
  const server = {
    Name: 'inner',
    Command: `"${pawl.process.spawnfile}" mcp serve`,
    Variables: `PAWL_HOME=${pawl.folder}/inner`,
  };
  await add(page, 'Add a server', server, 'Add');
  await button(page, 'Tools').click();
  await expect(page.getByRole('dialog')).toContainText('mcp__inner__read');
  await button(page, 'Close').click();
  await remove(page, 'Remove inner', 'Remove');
});

test('keys and settings are changed, and the audit trail tells', async ({ page, serve }) => {
  const pawl = await serve();
  await pawl.open('keys');
  await add(page, 'Make a key', { 'For whom': 'ann' }, 'Make the key');
  const key = await page.getByRole('textbox', { name: 'Key' }).inputValue();
  expect((await pawl.ask('GET', '/api/me', undefined, key)).role).toBe('operator');
  await button(page, 'Close').click();
  await button(rows(page).filter({ hasText: 'ann' }), 'Revoke').click();
  await button(page.getByRole('dialog'), 'Revoke').click();
  await expect(rows(page).filter({ hasText: 'ann' })).toHaveCount(0);

  await link(page, 'Settings').click();
  await expect(page.getByRole('button', { name: /^limits.turns_per_day/ })).toBeVisible();
  await page.getByLabel('Find a setting').fill('USD');
  await expect(page.getByRole('button', { name: /^limits.turns_per_day/ })).toHaveCount(0);
  await page.getByRole('button', { name: /^limits.usd_per_day/ }).click();
  await page.getByLabel('Value').fill('plenty');
  await button(page, 'Save').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('usd_per_day');
  await page.getByLabel('Value').fill('2.5');
  await button(page, 'Save').click();
  await expect(page.getByRole('dialog')).toBeHidden();
  await pawl.chat('s', 'spend');
  await link(page, 'Costs').click();
  await expect(page.getByText(/\$0\.\d+ of \$2\.50/)).toBeVisible();
  await expect(page.locator('svg text', { hasText: 'budget $2.50' })).toBeVisible();

  await pawl.go('audit');
  await expect(rows(page)).toContainText([/changed.*usd_per_day = 2.5.*owner on web/s, 'refused', 'revoked']);
});

test('a channel whose token is refused is not added, and one that fails can be removed', async ({
  page,
  serve,
}) => {
  const pawl = await serve();
  await pawl.open('channels');
  await button(page, 'Add a channel').click();
  await page.getByLabel('The token').fill('123:abc');
  await page.getByText('More').click();
  await page.getByLabel('Address of the API').fill(pawl.model.url);
  await button(page, 'Check and add').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText(/telegram/i);
  await button(page, 'Close').click();

  await pawl.ask('PUT', '/api/config', {
    channels: { telegram: { token: '123:abc', api_url: pawl.model.url, allow: ['7'] } },
  });
  await page.reload();
  await expect(rows(page)).toContainText(['failed', 'telegram:7']);
  await remove(page, 'Remove telegram', 'Remove');
});
