"""The docs, as programs."""

from support import ROOT

# test/frameworks runs these.
FRAMEWORK_PAGES = {
    name: ROOT / "docs" / f"{name}.md" for name in ("jax", "tensorflow", "keras", "add-a-framework")
}


def program_of(page):
    """The page's Python blocks as one program, each line at its place in the page."""
    lines, indent = [], None
    for line in page.read_text().splitlines():
        if line.lstrip().startswith("```"):
            indent = line.index("`") if line.strip() == "```python" else None
            lines.append("")
        else:
            lines.append("" if indent is None else line[indent:])
    return "\n".join(lines)
