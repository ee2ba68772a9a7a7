"""Sets figures against the bars, in Markdown."""

import statistics

from bars import (
    CACHED_KERNEL_S,
    CACHED_MODEL_S,
    FIRST_STEP_SHARE,
    MODELS,
    SLOWEST_NS_PER_OP,
    SWEEP_HIGHEST_MEAN_RATIO,
    SWEEP_HIGHEST_RATIO,
    WHOLE_MODELS,
    Bars,
)
from peer import SWEEP

Figures = dict[str, float]
Results = dict[str, Figures]
"""By workload, the figures of ingot and of every peer. Their keys differ."""
Row = dict[str, str]

TIMES = {
    "us": "ingot µs",
    "unfused_us": "unfused",
    "eager_us": "eager",
    "compiled_us": "torch.compile",
    "jit_us": "jax.jit",
    "numpy_us": "NumPy",
    "onednn_us": "oneDNN",
    "cuda_us": "ingot on cuda",
}


def cell(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def verdict(value: float | None, bar: float | None, *, at_least: bool = False) -> str:
    if value is None or bar is None:
        return ""
    met = value >= bar if at_least else value <= bar
    return f"{bar:.2f} {'met' if met else 'MISSED'}"


def own_copy_share(results: Results) -> float:
    """Of anyone's fastest copy, so that a slow copy of ours flatters nothing."""
    copy = results.get("copy")
    return min(copy[key] for key in TIMES if key in copy) / copy["us"] if copy else 1.0


def speed_row(name: str, figures: Figures, bars: Bars, own_copy: float) -> Row:
    rivals = [figures[key] for key in bars.own_rivals.get(name, bars.rivals) if key in figures]
    ratio = figures["us"] / min(rivals) if rivals else None
    share = figures["copy_share"] * own_copy if "copy_share" in figures else None
    share_bar = bars.lowest_copy_share.get("odd" if name.startswith("odd_") else name)
    return {
        "workload": name,
        "launches": cell(figures["launches"], 0),
        **{title: cell(figures.get(key), 1) for key, title in TIMES.items()},
        "ratio": cell(ratio, 3),
        "at most": verdict(ratio, bars.highest_ratio.get(name)),
        "GB/s": cell(figures["gb_per_s"], 1),
        "copy share": cell(share, 2),
        "at least": verdict(share, share_bar, at_least=True),
        "TFLOP/s": cell(figures.get("tflop_per_s"), 2),
        "TFLOP/s at least": verdict(figures.get("tflop_per_s"), bars.lowest_tflop_per_s.get(name), at_least=True),
    }


def sweep_rows(results: Results) -> list[Row]:
    """A row for each shape, then the geometric mean and the worst of their ratios."""

    def row(title: str, figures: Figures, ratio: float | None, bar: float | None = None) -> Row:
        return {
            "layout, (batches x) rows x columns x depth": title,
            "launches": cell(figures.get("launches"), 0),
            "ingot µs": cell(figures.get("us"), 1),
            "cuBLASLt": cell(figures.get("cublaslt_us"), 1),
            "TFLOP/s": cell(figures.get("tflop_per_s"), 1),
            "ratio": cell(ratio, 3),
            "at most": verdict(ratio, bar),
        }

    ratios = {name: each["us"] / each["cublaslt_us"] for name, each in results.items() if "cublaslt_us" in each}
    rows = [row(name.removeprefix(SWEEP), figures, ratios.get(name)) for name, figures in results.items()]
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        rows.append(row(f"geometric mean of {len(ratios)}", {}, mean, SWEEP_HIGHEST_MEAN_RATIO))
        rows.append(row("worst", {}, max(ratios.values()), SWEEP_HIGHEST_RATIO))
    return rows


def model_row(name: str, figures: Figures, bars: Bars) -> Row:
    ratio = figures["us"] / figures["compiled_us"] if "compiled_us" in figures else None
    return {
        "model": name,
        "ratio to torch.compile": cell(ratio, 3),
        "at most": verdict(ratio, bars.highest_compiled_ratio.get(name)),
        "ingot peak GiB": cell(figures.get("peak_gib"), 2),
        "eager": cell(figures.get("eager_peak_gib"), 2),
        "torch.compile": cell(figures.get("compiled_peak_gib"), 2),
        "GiB at most": verdict(figures.get("peak_gib"), bars.highest_peak_gib.get(name)),
    }


def speedup_rows(results: Results, bars: Bars) -> list[Row]:
    rows = []
    for name, (plain, bar) in bars.lowest_speedup.items():
        if name in results and plain in results:
            speedup = results[plain]["us"] / results[name]["us"]
            met = verdict(speedup, bar, at_least=True)
            rows.append({"quantized": name, "against": plain, "times as fast": cell(speedup, 2), "at least": met})
    return rows


def first_result_row(name: str, figures: Figures, bars: Bars) -> Row:
    cold_bar = bars.slowest_first_result_s or figures.get("jit_cold_s")
    cached_bar = CACHED_KERNEL_S * max(figures.get("cache_loads", 1), 1)
    if name in WHOLE_MODELS:
        cold_bar = FIRST_STEP_SHARE * figures["compiled_cold_s"] if "compiled_cold_s" in figures else None
        cached_bar = CACHED_MODEL_S
    has_cached_bar = "cached_s" in figures and bars.loads_have_bars
    return {
        "first result": name,
        "ingot s": cell(figures.get("cold_s"), 3),
        "jax.jit s": cell(figures.get("jit_cold_s"), 3),
        "torch.compile s": cell(figures.get("compiled_cold_s"), 1),
        "at most": verdict(figures.get("cold_s"), cold_bar),
        "from the disk cache, ms": cell(figures["cached_s"] * 1e3, 1) if "cached_s" in figures else "",
        "ms at most": verdict(figures["cached_s"] * 1e3, cached_bar * 1e3) if has_cached_bar else "",
    }


def recording_row(name: str, figures: Figures) -> Row:
    return {
        "recording": name,
        "ns an operation": cell(figures["ns_per_op"], 0),
        "at most": verdict(figures["ns_per_op"], SLOWEST_NS_PER_OP),
    }


def print_table(rows: list[Row]) -> None:
    """Leaves out the columns that are empty."""
    if not rows:
        return
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    lines = [titles, ["---"] + ["--:"] * (len(titles) - 1), *([row[title] for title in titles] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for line in lines:
        cells = [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
        print(f"| {' | '.join(cells)} |")


def print_tables(results: Results, bars: Bars) -> None:
    copy = own_copy_share(results)
    odd = [name for name in results if name.startswith("odd_")]
    recording = [name for name in results if "ns_per_op" in results[name]]
    sweep = [name for name in results if name.startswith(SWEEP)]
    compared = [name for name in results if name not in odd + recording + sweep]
    products = [name for name in compared if "tflop_per_s" in results[name]]
    print_table([speed_row(name, results[name], bars, copy) for name in compared if name not in products])
    print_table([speed_row(name, results[name], bars, copy) for name in products])
    print_table([model_row(name, results[name], bars) for name in results if name in MODELS])
    print_table(speedup_rows(results, bars))
    print_table(sweep_rows({name: results[name] for name in sweep}))
    print_table([speed_row(name, results[name], bars, copy) for name in odd])
    print_table([first_result_row(name, results[name], bars) for name in compared])
    print_table([recording_row(name, results[name]) for name in recording])
