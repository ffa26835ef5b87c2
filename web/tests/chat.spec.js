import {
  button,
  call,
  expect,
  inTurn,
  link,
  messages,
  replies,
  say,
  STALL,
  STRICT,
  test,
} from './harness.js';

const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);
const halves = () => ['The first half, ', STALL, 'and the second.'];

test('a chat shows Markdown, diffs and output as it comes', async ({ page, serve }) => {
  const waits = 'echo begun; until [ -e go ]; do sleep 0.05; done; echo ended';
  const script = inTurn(
    call('edit', { path: 'list.txt', old: 'tea', new: 'rye' }),
    call('shell', { command: waits }),
    'It is **done**.',
  );
  const pawl = await serve(script, '', { 'list.txt': 'tea\n' });
  await pawl.open();
  await say(page, 'swap tea for rye');

  await expect(page.locator('.added')).toHaveText('+rye');
  await expect(page.locator('pre', { hasText: /^begun$/ })).toBeVisible();
  pawl.write('go', '');
  await expect(replies(page).locator('strong')).toHaveText('done');
  await page.getByRole('button', { name: /^shell/ }).click();
  await expect(page.locator('pre', { hasText: 'begun\nended' })).toBeVisible();
  await expect(link(page, 'swap tea for rye')).toBeVisible();
  expect(pawl.read('list.txt')).toBe('rye\n');
});

test('attachments, the agent and the model reach the request', async ({ page, serve }) => {
  const pawl = await serve(
    () => 'Seen.',
    "[agents.poet]\ninstructions = 'Answer in verse.'\n[models.'openai-compatible/other']\nimages = true\n",
  );
  await pawl.open();
  await page.locator('input[type=file]').setInputFiles([
    { name: 'dot.png', mimeType: 'image/png', buffer: PIXEL },
    { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('\ufeffbuy quinces', 'utf16le') },
  ]);
  await page.getByLabel('Agent').selectOption('poet');
  await page.getByLabel('Model').selectOption('openai-compatible/other');
  await say(page, 'look');

  await expect(replies(page)).toHaveText('Seen.');
  await expect(page.getByRole('img', { name: 'dot.png' })).toHaveJSProperty('naturalWidth', 1);
  await say(page, 'again');
  await expect(replies(page)).toHaveCount(2);
  expect(pawl.model.requests.map(({ model }) => model)).toEqual(['other', 'other']);
  for (const words of ['Answer in verse.', 'buy quinces', 'data:image/png'])
    expect(JSON.stringify(pawl.model.requests[0])).toContain(words);
});

test('a reload in mid-stream loses and repeats nothing', async ({ page, serve }) => {
  const pawl = await serve(halves);
  await pawl.open();
  await say(page, 'tell me');
  await expect(replies(page)).toHaveText('The first half,');
  await page.getByRole('textbox', { name: 'Message' }).fill('not sent yet');

  await page.reload();
  await expect(replies(page)).toHaveText('The first half,');
  pawl.model.release();

  await expect(replies(page)).toHaveText('The first half, and the second.');
  await expect(messages(page)).toHaveText('tell me');
  await expect(page.getByRole('textbox', { name: 'Message' })).toHaveValue('not sent yet');
  expect(pawl.model.requests).toHaveLength(1);
});

test('a dropped connection in mid-stream loses and repeats nothing', async ({ page, serve }) => {
  const pawl = await serve(() => ['One, ', STALL, 'two, ', STALL, 'three.']);
  const sockets = [];
  await page.routeWebSocket('**/ws', (socket) => sockets.push(socket, socket.connectToServer()));
  await pawl.open();
  await say(page, 'count');
  await expect(replies(page)).toHaveText('One,');

  await Promise.all(sockets.map((socket) => socket.close()));
  pawl.model.release();
  await expect(replies(page)).toHaveText('One, two,');
  pawl.model.release();
  await expect(replies(page)).toHaveText('One, two, three.');
  expect(sockets).toHaveLength(4);
});

test('a message whose answer was lost is sent once, also across a reload', async ({ page, serve }) => {
  const pawl = await serve();
  await pawl.open();
  await page.route('**/api/chat', (route) =>
    route
      .fetch()
      .then(() => route.abort())
      .catch(() => {}),
  );
  await page.getByRole('textbox', { name: 'Message' }).fill('only once');
  await button(page, 'Send').click();
  await expect(link(page, 'only once')).toBeVisible();

  await page.unrouteAll();
  await page.reload();
  await expect(replies(page)).toHaveText('You said: only once');
  expect(pawl.model.requests).toHaveLength(1);
});

test('a run goes on when the daemon is killed and started again', async ({ page, serve }) => {
  const pawl = await serve(inTurn(call('shell', { command: 'echo ran >> log' }), halves()));
  await pawl.open();
  await say(page, 'work');
  await expect(replies(page)).toHaveText('The first half,');

  await pawl.kill();
  await expect(page.getByText('Reconnecting')).toBeVisible();
  await pawl.serve();
  await expect(page.getByText('Reconnecting')).toBeHidden();
  await expect.poll(() => pawl.model.requests.length).toBe(3);
  pawl.model.release();

  await expect(replies(page)).toHaveText('The first half, and the second.');
  await expect(page.getByRole('button', { name: /^shell/ })).toHaveCount(1);
  expect(pawl.read('log')).toBe('ran\n');
});

test('a run can be steered, queued behind and stopped', async ({ page, serve }) => {
  const pawl = await serve((said) =>
    said === 'begin' ? [STALL, call('shell', { command: 'true' })] : [`Heard: ${said}`, STALL],
  );
  await pawl.open();
  await say(page, 'begin');
  await expect(button(page, 'Stop')).toBeVisible();
  await say(page, 'never mind this', 'Alt+Enter');
  await button(page, 'Take it back').click();
  await expect(messages(page)).toHaveCount(1);
  await say(page, 'go left');
  await expect(page.getByText('Goes in at the next step')).toBeVisible();

  pawl.model.release();
  await expect(replies(page)).toHaveText('Heard: go left');
  await button(page, 'Stop').click();
  await expect(page.getByText('Run cancelled')).toBeVisible();
  await expect(messages(page)).toHaveText(['begin', 'go left']);
});

test('the inbox has what all sessions wait for, with the reason and the taint', async ({ page, serve }) => {
  const first = {
    run: call('shell', { command: 'echo ran >> log # \u202e\u00a0' }),
    ask: call('ask_user', { question: 'Which tea?', options: ['green', 'black'] }),
  };
  const pawl = await serve((said) => first[said] ?? `Told: ${said}`, STRICT);
  await pawl.open('inbox');
  await expect(page.getByText('Nothing waits for you')).toBeVisible();
  await pawl.ask(
    'POST',
    '/api/chat',
    { session: 'hers', message: 'run' },
    await pawl.newKey('ann', 'operator'),
  );
  await pawl.chat('asks', 'ask');

  const approval = page.getByRole('region', { name: /^Approval/ });
  for (const words of [
    'echo ran >> log # \\u{202e}\\u{a0}',
    '(t2)',
    'Asked by the rule',
    'messages from ann',
  ])
    await expect(approval).toContainText(words);
  await expect(page).toHaveTitle('(2) Inbox · pawl');
  await button(approval, 'Approve').click();
  await button(page, 'black').click();
  await expect(page.getByText('Nothing waits for you')).toBeVisible();
  await link(page, 'ask').click();
  await expect(replies(page)).toContainText('black');
  await expect.poll(async () => (await pawl.events('hers', 'run_finished')).length).toBe(1);
  expect(pawl.read('log')).toBe('ran\n');
});

test('the inbox counts more approvals than one page of the list has', async ({ page, serve }) => {
  const pawl = await serve(() => call('ask_user', { question: 'Which tea?' }));
  for (let number = 0; number < 101; number++) await pawl.chat(`s${number}`, 'ask');
  await pawl.open('inbox');

  await expect(page).toHaveTitle('(101) Inbox · pawl');
});

test('arguments in a string are shown, and a list may start at 0', async ({ page, serve }) => {
  const pawl = await serve(
    inTurn(call('use_tool', { name: 'file_info', arguments: '{"path": "tea.txt"}' }), '0. none\n1. one'),
  );
  await pawl.open();
  await say(page, 'look');

  await expect(page.getByRole('button', { name: /^file_info/ })).toContainText('tea.txt');
  await expect(replies(page).locator('ol')).toHaveAttribute('start', '0');
});

test('a chat, a denial and an approval need only the keyboard', async ({ page, serve }) => {
  const pawl = await serve(
    inTurn(
      call('shell', { command: 'echo one >> log' }),
      call('shell', { command: 'echo two >> log' }),
      'Done.',
    ),
    STRICT,
  );
  const reach = async (target) => {
    await expect(target).toBeEnabled();
    for (let left = 40; left && !(await target.evaluate((own) => own === document.activeElement)); left--)
      await page.keyboard.press('Tab');
    await expect(target).toBeFocused();
  };
  await pawl.open();
  await expect(page.getByRole('textbox', { name: 'Message' })).toBeFocused();
  await page.keyboard.type('work\n');
  await reach(page.getByLabel('Reason to deny'));
  await page.keyboard.type('not that\n');
  await reach(button(page.getByRole('region', { name: /^Approval/ }).filter({ hasText: 'two' }), 'Approve'));
  await page.keyboard.press('Enter');

  await expect(replies(page)).toHaveText('Done.');
  expect(pawl.read('log')).toBe('two\n');
  expect(pawl.model.requests[1].messages.at(-1).content).toContain('not that');
});

test('hostile Markdown stays text and fetches nothing', async ({ page, serve }) => {
  // The model's own server stands for an attacker's.
  const hostile = (there) => [
    `<script>window.hacked = 1</script>\n\n<img src="${there}/a" onerror="window.hacked = 1"> <svg onload="window.hacked = 1">\n\n`,
    `<iframe src="${there}/b"></iframe><style>@import "${there}/c"</style><link rel="prefetch" href="${there}/d">\n\n`,
    `![secret](${there}/e) ![by name][ref] [one](javascript:window.hacked=1) [two](JaVa&#83;cript:window.hacked=1) `,
    `[three](data:text/html,x) [four](/api/me) <javascript:window.hacked=1> &lt;b&gt; &constructor;\n\n[ref]: ${there}/f\n\n`,
    '```"><script>window.hacked = 1</script>\n</pre>\n```\n',
  ];
  const heavy = {
    deep: '>'.repeat(5000) + ' deep',
    dense: '*a '.repeat(30_000),
    wide: `${'|a'.repeat(3000)}|\n${'|-'.repeat(3000)}|\n${'|x\n'.repeat(3000)}`,
    nested: '['.repeat(1500) + 'nested',
  };
  const pawl = await serve((said, { messages }) => {
    const text = hostile(pawl.model.url).join('');
    return heavy[said] ?? (messages.length > 2 ? text : call('read', { path: 'page.md' }));
  });
  pawl.write('page.md', hostile(pawl.model.url).join(''));
  await pawl.open();
  await say(page, '<b onmouseover="window.hacked = 1">read</b>');
  await expect(replies(page)).toContainText('<script>window.hacked = 1</script>');
  await page.getByRole('button', { name: /^read/ }).click();
  await expect(page.locator('pre', { hasText: 'iframe' })).toBeVisible();

  await expect(
    page.locator('main').locator('script, img, iframe, style, link, b, [onload], [onerror]'),
  ).toHaveCount(0);
  const links = await replies(page)
    .getByRole('link')
    .evaluateAll((all) => all.map(({ href, rel }) => `${href} ${rel}`));
  expect(
    links.filter((link) => !link.startsWith(pawl.model.url) || !link.endsWith('noopener noreferrer')),
  ).toEqual([]);
  await expect(link(page, '[image: secret]')).toBeVisible();
  await expect(replies(page)).toContainText('<b> &constructor;');
  for (const [name, text] of Object.entries(heavy)) {
    await say(page, name);
    await expect(replies(page).last()).toContainText(text.trim().slice(-20));
  }
  expect(await page.evaluate(() => window.hacked)).toBeUndefined();
});

test('a draft keeps its files across views, the message box answers a question, and a deletion shows', async ({
  page,
  serve,
}) => {
  const pawl = await serve((said) =>
    said === 'ask' ? call('ask_user', { question: 'Which tea?' }) : `Told: ${said}`,
  );
  await pawl.chat('s', 'ask');
  await pawl.open('s/s');
  await expect(page.getByPlaceholder('Answer the question')).toBeVisible();
  await say(page, 'green');
  await expect(replies(page)).toContainText('green');

  await page
    .locator('input[type=file]')
    .setInputFiles({ name: 'a.txt', mimeType: 'text/plain', buffer: Buffer.from('quinces') });
  await link(page, 'Timeline').click();
  await link(page, 'Chat').click();
  await button(page, 'Send').click();
  await expect(replies(page)).toHaveCount(2);
  expect(JSON.stringify(pawl.model.requests.at(-1))).toContain('quinces');

  await expect(() => pawl.run('sessions', 'delete', 's', '--yes')).toPass();
  await expect(page.getByText('This session was deleted')).toBeVisible();
});

test('a message with a large file is sent once, also across a reload', async ({ page, serve }) => {
  const pawl = await serve(() => 'Seen.');
  const attach = () =>
    page.locator('input[type=file]').setInputFiles({
      name: 'a.png',
      mimeType: 'image/png',
      buffer: Buffer.concat([PIXEL, Buffer.alloc(4_500_000)]),
    });
  await pawl.open();
  await page.route('**/api/chat', (route) =>
    route
      .fetch()
      .then(() => route.abort())
      .catch(() => {}),
  );
  await attach();
  await button(page, 'Send').click();
  await expect(link(page, 'See what is attached.')).toBeVisible();

  await page.unrouteAll();
  await page.reload();
  await expect(page.getByRole('alert')).toContainText('Attach its files again');
  await attach();
  await button(page, 'Send').click();
  await expect(replies(page)).toHaveText('Seen.');
  expect(pawl.model.requests).toHaveLength(1);
});
