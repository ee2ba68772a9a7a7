// Saving and loading. Two files cannot be replaced at once, so that of the constants is named for its contents: it is
// written first, beside any older one, and the program's own file then switches from one to the other.
#include <cstdlib>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ir/json.hpp"
#include "program/contents.hpp"
#include "program/format.hpp"
#include "runtime/capture.hpp"
#include "tensor/files/file.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

std::string constants_name(const fs::path& path, std::uint64_t fingerprint) {
  return fmt::format("{}.{:016x}.safetensors", path.filename().native(), fingerprint);
}

std::uint64_t fingerprint_of(const Call& call, const NamedTensors& tensors) {
  ir::Words summary;
  for (const auto& [name, tensor] : tensors) {
    const std::string label = name + describe(tensor);
    const HostBytes data = download(call, tensor);
    summary.push_back(XXH3_64bits(label.data(), label.size()));
    summary.push_back(XXH3_64bits(data.span().data(), data.span().size()));
  }
  return ir::hash(summary).low;
}

/// The file of constants that an earlier save to this path wrote, if there is one. A file that someone named by hand
/// is theirs.
std::string earlier_constants(const Call& call, const fs::path& path) {
  try {
    std::string name = program::read_document(call, path).constants_file;
    const std::size_t digits = std::min(path.filename().native().size() + 1, name.size());
    constexpr int hexadecimal = 16;
    return name == constants_name(path, std::strtoull(&name[digits], nullptr, hexadecimal)) ? name : "";
  } catch (const Error&) {
    return "";
  }
}

std::vector<Tensor> load_constants(const Call& call, const fs::path& path, const program::Definition& definition,
                                   Caller caller) {
  const NamedTensors found = load(path, Device(runtime::capture_device()), caller);
  std::vector<Tensor> constants;
  for (const auto& [port, node] : definition.constants) {
    const auto tensor = found.find(port.name);
    if (tensor == found.end() || tensor->second.dtype() != port.dtype || tensor->second.shape() != port.shape) {
      call.fail(Error::Kind::File, "{}: the constant {} must be {}, but is {}", path.native(), ir::in_quotes(port.name),
                ir::to_string(port.dtype, port.shape), tensor == found.end() ? "missing" : describe(tensor->second));
    }
    constants.push_back(tensor->second);
  }
  return constants;
}

}  // namespace

Program Program::load(const fs::path& path, Caller caller) {
  const Call call("load", caller.line);
  auto [definition, constants_file] = program::read_document(call, path);
  std::vector<Tensor> constants;
  if (!constants_file.empty())
    constants = load_constants(call, behind_links(path).replace_filename(constants_file), definition, caller);
  return Program(std::make_shared<Contents>(std::move(definition), std::move(constants)));
}

void Program::save(const fs::path& path, Caller caller) const {
  const Call call("save", caller.line);
  const program::Definition& definition = contents().definition;
  for (const ir::Node& node : definition.graph.nodes) {
    if (node.op != ir::Op::Call) continue;
    call.fail(Error::Kind::Unsupported, "the program calls {}, whose code a file cannot hold", node.origin.operation);
  }
  const auto tensors = contents().constants();
  NamedTensors constants;
  for (std::size_t i = 0; i < tensors->size(); ++i) constants[definition.constants[i].port.name] = (*tensors)[i];

  OutputFile file(call, path);
  const fs::path real = behind_links(path), folder = real.parent_path();
  const std::string name = constants.empty() ? "" : constants_name(real, fingerprint_of(call, constants));
  if (!ir::is_utf8(name)) file.refuse("its name is not valid UTF-8, so it cannot name the file of its constants");
  const std::string text = program::document_text(definition, name);
  program::parse_document(fmt::format("save: {} could not be loaded again", path.native()), text);
  const std::string earlier = earlier_constants(call, real);

  file.write_text(text);
  if (!constants.empty()) ingot::save(folder / name, constants, {}, caller);
  file.commit();
  if (std::error_code ignored; !earlier.empty() && earlier != name) fs::remove(folder / earlier, ignored);
}

}  // namespace ingot
