// Text from the daemon only ever becomes text nodes, never markup.

export const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

export function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

export async function fetchJson(path) {
  const response = await fetch(path);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}
