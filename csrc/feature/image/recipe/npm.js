// What npm has no command for. Runs inside the build's containers, in the directory of our package.json.
//
//   npm.js audit NPM CUTOFF_FILE   prints package-lock.json without addresses, and the packages that are not old enough
//   npm.js address PACKAGES_FILE   prints a package-lock.json with which npm downloads and asks nothing
//   npm.js check PACKAGES_FILE     fails if a package of the lock that suits this machine has not been installed
//   npm.js scripts                 runs the install scripts
//   npm.js link DIRECTORY          links the programs of the packages that were asked for
"use strict";
const { execFileSync } = require("child_process");
const fs = require("fs");
const { createRequire } = require("module");
const path = require("path");

const read = (file) => JSON.parse(fs.readFileSync(file, "utf8"));
const nameOf = (place, entry) => entry.name ?? place.split("node_modules/").pop();
const installed = (place) => fs.existsSync(path.join(place, "package.json"));
const configuration = () => JSON.parse(execFileSync("npm", ["config", "list", "--json"], { encoding: "utf8" }));

function registryOf(name, config) {
  return (config[`${name.split("/")[0]}:registry`] ?? config.registry).replace(/\/?$/, "/");
}

// Where a package at `place` finds `name`; or undefined.
function locate(packages, place, name) {
  const own = path.join(place, "node_modules", name);
  if (packages[own]) return own;
  return place ? locate(packages, place.slice(0, Math.max(place.lastIndexOf("/node_modules/"), 0)), name) : undefined;
}

// npm leaves out an optional package for any failure, a rate limit too, and most agents keep their program in one.
async function checkOmission(pacote, name, range, options) {
  const manifest = await pacote.manifest(`${name}@${range}`, options).catch((error) => {
    if (!["E404", "ETARGET", "ENOVERSIONS"].includes(error.code)) throw new Error(`${name}: ${error.message}`);
  });
  if (manifest && Object.keys(manifest.dependencies ?? {}).length === 0) {
    throw new Error(`npm left out ${name}, which the registry has.`);
  }
}

// npm's --before lets a release pass whose date the registry does not give, and whatever a package's own shrinkwrap
// pins. So each one is looked up again, by npm's own client and mostly from its cache.
async function audit(npm, cutoffFile) {
  const pacote = createRequire(fs.realpathSync(npm))("pacote");
  const config = configuration();
  const cutoff = Date.parse(fs.readFileSync(cutoffFile, "utf8"));
  const options = { fullMetadata: true, preferOffline: true, cache: path.join(config.cache, "_cacache") };
  const { packages } = read("package-lock.json");
  for (const [place, entry] of Object.entries(packages)) {
    if (entry.optional && !entry.version && !entry.resolved) delete packages[place]; // how some npm 11s mark an omission
  }
  const unproven = [];
  for (const [place, entry] of Object.entries(packages)) {
    if (place === "" || entry.inBundle || entry.link) continue;
    const name = nameOf(place, entry);
    const listing = await pacote.packument(name, { ...options, registry: registryOf(name, config) });
    const release = listing.versions?.[entry.version]?.dist;
    const file = `/-/${path.basename(name)}-${entry.version}.tgz`;
    if (!release || (entry.resolved && entry.resolved !== release.tarball && !entry.resolved.endsWith(file))) {
      entry.resolved ??= "unknown";
      continue;
    }
    delete entry.resolved;
    for (const [wanted, range] of Object.entries(entry.optionalDependencies ?? {})) {
      if (locate(packages, place, wanted) || /[:/]/.test(range.replace(/^npm:(@[^/]+\/)?/, ""))) continue;
      const before = Number.isNaN(cutoff) ? undefined : new Date(cutoff);
      await checkOmission(pacote, wanted, range, { ...options, before, registry: registryOf(wanted, config) });
    }
    entry.integrity = release.integrity ?? entry.integrity;
    if (!Number.isNaN(cutoff) && !(Date.parse(listing.time?.[entry.version]) <= cutoff)) {
      unproven.push(`${name}@${entry.version}`);
    }
  }
  console.log(JSON.stringify({ packages, unproven }));
}

function address(packagesFile) {
  const config = configuration();
  const packages = read(packagesFile);
  for (const [place, entry] of Object.entries(packages)) {
    const name = nameOf(place, entry);
    for (const wanted of Object.keys(entry.optionalDependencies ?? {})) {
      if (!locate(packages, place, wanted)) delete entry.optionalDependencies[wanted]; // or npm would look for it again
    }
    if (!entry.inBundle) {
      entry.resolved = `${registryOf(name, config)}${name}/-/${path.basename(name)}-${entry.version}.tgz`;
    }
  }
  console.log(JSON.stringify({ lockfileVersion: 3, packages: { "": read("package.json"), ...packages } }));
}

function suits(entry) {
  return Object.entries({ os: process.platform, cpu: process.arch, libc: "glibc" }).every(([field, ours]) => {
    const list = entry[field] ?? ["any"];
    return !list.includes(`!${ours}`) && (list.includes(ours) || list.every((word) => /^(!|any$)/.test(word)));
  });
}

// Likewise when an optional package cannot be downloaded, or does not have its checksum.
function check(packagesFile) {
  const packages = read(packagesFile);
  for (const place of Object.keys(packages).filter(installed)) {
    for (const name of Object.keys(packages[place].optionalDependencies ?? {})) {
      const found = locate(packages, place, name);
      if (found && suits(packages[found]) && !installed(found)) {
        throw new Error(`${name} could not be downloaded, or does not have its checksum.`);
      }
    }
  }
}

// As in `npm install`, and unlike in `npm rebuild`, an optional package whose script fails is removed.
function scripts() {
  const { packages } = read("package-lock.json");
  const consent = "dangerously-allow-all-scripts"; // without which npm 12 runs none; there is no network here
  const flags = ["--foreground-scripts", ...(consent in configuration() ? [`--${consent}`] : [])];
  const run = (places) =>
    execFileSync("npm", ["rebuild", ...flags, ...places.map((place) => `./${place}`)], { stdio: "inherit" });
  const scripted = Object.keys(packages).filter((place) => packages[place].hasInstallScript && installed(place));
  for (const place of scripted.filter((each) => packages[each].optional)) {
    try {
      run([place]);
    } catch {
      console.error(`${nameOf(place, packages[place])} is optional and its script has failed, so it is left out.`);
      fs.rmSync(place, { recursive: true, force: true });
    }
  }
  const required = scripted.filter((place) => !packages[place].optional);
  if (required.length > 0) run(required);
}

function link(directory) {
  const { packages } = read("package-lock.json");
  for (const name of Object.keys(read("package.json").dependencies)) {
    for (const [program, file] of Object.entries(packages[`node_modules/${name}`].bin ?? {})) {
      fs.rmSync(path.join(directory, program), { force: true });
      fs.symlinkSync(path.resolve("node_modules", name, file), path.join(directory, program));
    }
  }
}

const [verb, ...operands] = process.argv.slice(2);
(async () => ({ audit, address, check, scripts, link })[verb](...operands))().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
