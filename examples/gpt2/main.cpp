// Continues a prompt with GPT-2, scores a text, or fine-tunes on one.
#include <CLI/CLI.hpp>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>

#include "model.hpp"
#include "tokenizer.hpp"

namespace gpt2 {
namespace {

using namespace ingot;
using Clock = std::chrono::steady_clock;
using Path = std::filesystem::path;

// Sampling draws from so many of the likeliest tokens.
constexpr std::int64_t candidates = 40;

struct Quantization {
  Scheme layers, words;
};

const std::map<std::string, Quantization>& quantizations() {
  constexpr Scheme int8{Format::I8, per_axis(0)}, fp8{Format::F8E4M3, per_axis(0)};
  constexpr Scheme int4{Format::I4, per_block(32), true, ScaleType::F16};
  constexpr Scheme mxfp4{Format::F4E2M1, per_block(32), false, ScaleType::E8M0};
  // A few of the last features are in the hundreds, and magnify the error of the words that they are multiplied by.
  constexpr Scheme fine{Format::I8, per_block(32), false, ScaleType::F16};
  static const std::map<std::string, Quantization> all{{"int8", {int8, fine}},
                                                       {"fp8", {fp8, fine}},
                                                       {"int4", {int4, fine}},
                                                       {"mxfp4", {mxfp4, fine}},
                                                       {"int4-all", {int4, int4}}};
  return all;
}

struct Source {
  Path folder;
  DType dtype = DType::F32;
  std::string quantization;
};

struct Generation {
  std::string prompt;
  std::int64_t tokens = 100;
  double temperature = 0.8;
  std::uint64_t seed = 0;
  bool sliced = false;
  Path trace;
};

struct Scoring {
  Path text, output;
};

struct Training {
  Path text, output;
  std::int64_t steps = 100, batch = 4, length = 256;
  double rate = 1e-4;
};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

NamedTensors weights_from(const Source& source) {
  NamedTensors weights = load_weights(source.folder / "model.safetensors", source.dtype);
  if (source.quantization.empty()) return weights;
  const auto& [layers, words] = quantizations().at(source.quantization);
  return quantize_weights(std::move(weights), layers, words);
}

std::vector<std::int64_t> read_tokens(const Path& folder, const Path& text) {
  std::vector<std::int64_t> tokens = Tokenizer(folder).encode(read_file(text));
  if (tokens.size() < 2) throw std::runtime_error(text.string() + " has fewer than two tokens");
  return tokens;
}

Tensor pick(const Tensor& logits, double temperature) {
  if (temperature == 0) return argmax(logits);
  // With Gumbel noise added, the largest is a draw from the softmax.
  const auto [best, tokens] = topk(astype(logits, DType::F32), candidates);
  return take(tokens, argmax(best / temperature - log(-log(rand(candidates)))));
}

void generate(const Source& source, const Generation& options) {
  const Tokenizer tokenizer(source.folder);
  const Model model(weights_from(source), source.dtype);
  std::vector<std::int64_t> tokens = tokenizer.encode(options.prompt);
  if (tokens.empty()) tokens.push_back(tokenizer.end_of_text());
  if (options.tokens > model.context() - std::ssize(tokens)) {
    throw std::runtime_error("the prompt's " + std::to_string(tokens.size()) + " tokens and " +
                             std::to_string(options.tokens) + " more do not fit a context of " +
                             std::to_string(model.context()));
  }
  const Device device = default_device();
  device.seed(options.seed);
  Cache cache = model.empty_cache();
  std::vector<Tensor> trace;
  std::int64_t known = 0, count = 0, last_compiling = 0;
  Clock::time_point warm_since = Clock::now();

  std::cout << options.prompt << std::flush;
  while (count++ < options.tokens) {
    const std::int64_t compiles = device.stats().compiles, fresh = std::ssize(tokens) - known;
    if (options.sliced) cache.sliced_to = known + fresh;
    const Tensor input = tensor(std::span(tokens).last(fresh), {1, fresh});
    const Tensor features = model.features(input, arange(fresh) + known, &cache);
    const Tensor logits = flatten(model.logits(slice(features, 1, {-1})));
    if (!options.trace.empty()) trace.push_back(contiguous(logits));
    known += fresh;
    tokens.push_back(pick(logits, options.temperature).item<std::int64_t>());
    if (device.stats().compiles > compiles) std::tie(last_compiling, warm_since) = std::pair(count, Clock::now());
    if (tokens.back() == tokenizer.end_of_text()) break;
    std::cout << tokenizer.decode(tokens.back()) << std::flush;
  }
  std::cout << '\n';
  const std::int64_t warm = std::min(count, options.tokens) - last_compiling;
  std::cerr << "on " << device << ", nothing compiled after token " << last_compiling << ", and " << warm
            << " more came at " << static_cast<double>(warm) / seconds_since(warm_since) << " a second\n";
  if (options.trace.empty()) return;
  save(options.trace, {{"tokens", tensor(tokens, tokens.size())}, {"logits", stack(trace)}});
}

/// Predicts each token but the first, in windows of the whole context that do not overlap.
void score(const Source& source, const Scoring& options) {
  const std::vector<std::int64_t> tokens = read_tokens(source.folder, options.text);
  const NamedTensors weights = weights_from(source);
  const Model model(weights, source.dtype);
  const Tensor text = tensor(tokens, {1, std::ssize(tokens)});
  const std::int64_t count = text.size() - 1;
  double total = 0;
  for (std::int64_t start = 0; start < count; start += model.context()) {
    const std::int64_t end = std::min(start + model.context(), count);
    const Tensor loss = model.loss(slice(text, 1, {start, end}), slice(text, 1, {start + 1, end + 1}));
    total += loss.item<double>() * static_cast<double>(end - start);
  }
  std::cout << "perplexity " << std::exp(total / static_cast<double>(count)) << " over " << count << " tokens\n";
  if (options.output.empty()) return;
  save_weights(options.output, weights);
  std::cout << "the weights take " << std::filesystem::file_size(options.output) << " bytes\n";
}

/// Goes through the text in order, and starts again at its end. The weights stay F32.
void train(const Path& folder, DType products, const Training& options) {
  const std::vector<std::int64_t> tokens = read_tokens(folder, options.text);
  const Tensor text = tensor(tokens, tokens.size());
  NamedTensors weights = load_weights(folder / "model.safetensors", DType::F32);
  if (const std::int64_t context = Model(weights, DType::F32).context(); options.length > context) {
    throw std::runtime_error("the length is more than the context of " + std::to_string(context));
  }
  for (auto& [name, weight] : weights) weight = require_grad(weight);
  AdamW optimizer({.learning_rate = options.rate});
  const std::int64_t count = options.batch * options.length;

  for (std::int64_t step = 0; step < options.steps; ++step) {
    const Clock::time_point start = Clock::now();
    const Tensor places = (reshape(arange(count), {options.batch, -1}) + step * count) % (text.size() - 1);
    const Tensor loss = Model(weights, products).loss(take(text, places), take(text, places + 1));
    NamedTensors gradients = grad(loss, weights);
    weights = optimizer.step(std::move(weights), std::move(gradients));
    const auto value = loss.item<double>();
    std::cout << "step " << step + 1 << ": loss " << value << ", "
              << static_cast<std::int64_t>(static_cast<double>(count) / seconds_since(start)) << " tokens a second\n"
              << std::flush;
  }
  if (!options.output.empty()) save_weights(options.output, weights);
}

void add_options(CLI::App& command, Generation& options) {
  command.add_option("PROMPT", options.prompt, "The text to continue")->required();
  command.add_option("--tokens", options.tokens, "The most tokens to add")->check(CLI::Range(1, 1 << 20));
  command.add_option("--temperature", options.temperature, "0 takes the likeliest token")->check(CLI::Range(0.0, 1e3));
  command.add_option("--seed", options.seed, "Of the sampling");
  command.add_flag("--sliced", options.sliced, "Attend to a growing slice of the cache, instead of masking it");
  command.add_option("--trace", options.trace, "A safetensors file for all the tokens, and each new one's logits");
}

void add_options(CLI::App& command, Scoring& options) {
  command.add_option("TEXT", options.text, "A file in UTF-8")->required();
  command.add_option("--output", options.output, "A safetensors file for the weights, as they were used");
}

void add_options(CLI::App& command, Training& options) {
  const CLI::Range positive(1, 1 << 20);
  command.add_option("TEXT", options.text, "A file in UTF-8")->required();
  command.add_option("--steps", options.steps)->check(positive);
  command.add_option("--batch", options.batch, "Rows in a step")->check(positive);
  command.add_option("--length", options.length, "Tokens in a row")->check(positive);
  command.add_option("--rate", options.rate, "AdamW's learning rate");
  command.add_option("--output", options.output, "A safetensors file for the new weights");
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) try {
  using gpt2::DType;
  const std::map<std::string, DType> types{{"bf16", DType::BF16}, {"f32", DType::F32}};
  gpt2::Source source;
  std::string type;
  gpt2::Generation generation;
  gpt2::Scoring scoring;
  gpt2::Training training;

  CLI::App app("GPT-2 on ingot.", "ingot-gpt2");
  app.require_subcommand(1)->option_defaults()->always_capture_default();
  CLI::App* generate = app.add_subcommand("generate", "Continues a prompt");
  CLI::App* score = app.add_subcommand("score", "Measures the perplexity of a text");
  CLI::App* train = app.add_subcommand("train", "Fine-tunes on a text");
  for (CLI::App* command : {generate, score, train}) {
    command->add_option("FOLDER", source.folder, "Holds model.safetensors, vocab.json and merges.txt")->required();
    command->add_option("--dtype", type, "The products' type (default: bf16 where the device is made for it)")
        ->check(CLI::IsMember(types));
  }
  for (CLI::App* command : {generate, score}) {
    command->add_option("--quantize", source.quantization, "How to hold the matrices")
        ->check(CLI::IsMember(gpt2::quantizations()));
  }
  gpt2::add_options(*generate, generation);
  gpt2::add_options(*score, scoring);
  gpt2::add_options(*train, training);
  CLI11_PARSE(app, argc, argv);

  if (type.empty()) type = ingot::default_device().usage(DType::BF16).accelerated ? "bf16" : "f32";
  source.dtype = types.at(type);
  if (generate->parsed()) gpt2::generate(source, generation);
  if (score->parsed()) gpt2::score(source, scoring);
  if (train->parsed()) gpt2::train(source.folder, source.dtype, training);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "ingot-gpt2: " << error.what() << '\n';
  return EXIT_FAILURE;
}
