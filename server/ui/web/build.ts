// Bundles the page into a folder, with the licences of the packages that the bundle holds.
import { build } from "esbuild";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const outdir = process.argv[2] ?? "../dist";

const { metafile } = await build({
  entryPoints: { app: "src/main.tsx", icon: "src/icon.svg" },
  loader: { ".svg": "copy" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  // Short lines let Git store each new version as a small difference.
  lineLimit: 500,
  legalComments: "none",
  banner: { js: "/* The licences of the bundled packages are in licenses.txt. */" },
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const notices = [...new Set(folders)].sort().map((folder) => {
  const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as { name: string; license: string };
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice)/i.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8").trim());
  return [`=== ${manifest.name} (${manifest.license}) ===`, ...texts].join("\n\n");
});
writeFileSync(join(outdir, "licenses.txt"), notices.join("\n\n") + "\n");
