const paths = {
  back: "M10 3 5 8l5 5",
  check: "m3 8.5 3.5 3.5L13 4.5",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zm0 3v3l2 1.5",
  close: "m4 4 8 8m0-8-8 8",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  download: "M8 2.5V10M5 7.5l3 3 3-3M3 13.5h10",
  history: "M3 4h10M3 8h10M3 12h6",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zv12M8 5h5M8 8h6M8 11h5",
  zoomOut: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14M5 7h4",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function IconButton({ icon, label, onClick }: { icon: IconName; label: string; onClick: () => void }) {
  return (
    <button class="quiet square" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
