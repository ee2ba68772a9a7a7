#include "runtime/jit/saving/state_folder.hpp"

#include <set>

#include "ir/fail.hpp"
#include "runtime/jit/saving/files.hpp"
#include "runtime/jit/saving/formats.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char *manifest_file = "ingot-state.json", *plans_folder = "plans", *kernels_folder = "kernels";

fs::path plan_file(const fs::path& folder, const ir::Hash& digest) {
  return folder / plans_folder / (to_hex(digest) + ".json");
}

fs::path kernel_file(const fs::path& folder, const ir::Hash& key) {
  return folder / kernels_folder / (to_hex(key) + ".kernel");
}

ir::Hash seal_of_kernel(const Manifest& manifest, const ir::Hash& key) {
  return digest({manifest.sources, manifest.binary_kind, to_hex(key)});
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail(Error::Kind::File, "cannot create the folder {}: {}", folder.string(), error.message());
}

std::set<fs::path> files_of(const fs::path& folder, const Manifest& manifest) {
  std::set<fs::path> files;
  for (const ir::Hash& digest : manifest.plans) files.insert(plan_file(folder, digest));
  for (const ir::Hash& key : manifest.kernels) files.insert(kernel_file(folder, key));
  return files;
}

void remove_unlisted(const fs::path& folder, const Manifest& manifest) {
  const std::set<fs::path> listed = files_of(folder, manifest);
  for (const char* part : {plans_folder, kernels_folder}) {
    for (const fs::path& file : files_named_by_hash(folder / part)) {
      if (std::error_code ignored; !listed.contains(file)) fs::remove(file, ignored);
    }
  }
}

void warn_of_damage(const std::string& cause) {
  warn_once("state", fmt::format("load_state: {}, so that work is built anew", cause));
}

void warn_of_damage(const fs::path& file) { warn_of_damage(file.string() + " is missing or damaged"); }

// A file that has changed is believed no further than its graph, which reading verifies.
void read_plan_into(State& state, const fs::path& file, const ir::Hash& expected, bool fits) {
  const std::optional<std::string> text = read_whole(file, Access::Anyone);
  if (!text) return warn_of_damage(file);
  try {
    const bool is_intact = digest({*text}) == expected;
    if (fits && is_intact) return state.plans.push_back(std::make_shared<Blueprint>(read_plan(file, *text)));
    state.requests.push_back(read_request(file, *text));
    if (!is_intact) warn_of_damage(file.string() + " has changed");
  } catch (const Error& error) {
    warn_of_damage(std::string(error.what()));
  }
}

}  // namespace

// The manifest comes last, so that it never lists what is not there yet.
void write_state(const fs::path& folder, const State& state) {
  if (folder.empty()) fail(Error::Kind::File, "the name of the folder is empty");
  create_folder(folder / plans_folder);
  create_folder(folder / kernels_folder);
  Manifest manifest{source_digest, state.binary_kind};
  std::set<ir::Hash> plans, kernels;
  for (const auto& blueprint : state.plans) {
    const std::string text = plan_text(*blueprint, WithGraph::Yes);
    if (const auto [key, is_new] = plans.insert(digest({text})); is_new) {
      write_atomically(plan_file(folder, *key), text, Access::Anyone);
      manifest.plans.push_back(*key);
    }
  }
  for (const auto& kernel : state.kernels) {
    if (!kernels.insert(kernel->key).second) continue;
    const std::string bytes = seal(seal_of_kernel(manifest, kernel->key), kernel->payload());
    write_atomically(kernel_file(folder, kernel->key), bytes, Access::Anyone);
    manifest.kernels.push_back(kernel->key);
  }
  write_atomically(folder / manifest_file, manifest_text(manifest), Access::Anyone);
  remove_unlisted(folder, manifest);
}

State read_state(const fs::path& folder, const std::string& binary_kind) {
  const fs::path file = folder / manifest_file;
  const std::optional<std::string> text = read_whole(file, Access::Anyone);
  if (!text) fail(Error::Kind::File, "{} holds no saved state: cannot read {}", folder.string(), file.string());
  const Manifest manifest = read_manifest(file, *text);
  const bool fits = manifest.sources == source_digest && manifest.binary_kind == binary_kind;

  State state{binary_kind};
  for (const ir::Hash& key : std::set(manifest.plans.begin(), manifest.plans.end())) {
    read_plan_into(state, plan_file(folder, key), key, fits);
  }
  if (!fits) return state;
  for (const ir::Hash& key : std::set(manifest.kernels.begin(), manifest.kernels.end())) {
    const fs::path path = kernel_file(folder, key);
    const std::optional<std::string> payload = read_sealed(path, seal_of_kernel(manifest, key), Access::Anyone);
    if (payload) state.kernels.push_back(std::make_shared<SavedKernel>(SavedKernel::from_payload(key, *payload)));
    if (!payload) warn_of_damage(path);
  }
  return state;
}

}  // namespace ingot::runtime
