/** Links to the views of one screen, by label. */
export function Tabs({ label, links, current }: { label: string; links: Record<string, string>; current: string }) {
  return (
    <nav class="tabs" aria-label={label}>
      {Object.entries(links).map(([name, href]) => (
        <a key={name} href={href} aria-current={href === current ? "true" : undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}
