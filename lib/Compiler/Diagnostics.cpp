#include "Diagnostics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kred;

ErrorCapture::ErrorCapture(MLIRContext &context)
    : handler(&context, [this](Diagnostic &diagnostic) {
        if (message.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
          message = render(diagnostic);
        if (diagnostic.getSeverity() == DiagnosticSeverity::Remark)
          remarks.push_back(diagnostic.str());
      }) {
  context.printOpOnDiagnostic(false);
}

/// The stretch of a line around a column, and a caret under it.
static std::string quote(StringRef line, size_t column) {
  constexpr size_t kReach = 60;
  size_t at = std::min(std::max<size_t>(column, 1) - 1, line.size()),
         start = at - std::min(at, kReach);
  std::string shown = start > 0 ? "..." : "";
  std::string caret(shown.size() + at - start, ' ');
  shown += line.slice(start, at + kReach);
  std::replace_if(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, ' ');
  return "\n  " + shown + (at + kReach < line.size() ? "..." : "") + "\n  " + caret + "^";
}

std::string ErrorCapture::render(const Diagnostic &error) const {
  constexpr size_t kLongest = 2000;
  std::string text = error.str().substr(0, kLongest);
  auto place = error.getLocation()->findInstanceOf<FileLineColLoc>();
  if (!place || place.getLine() == 0)
    return text;
  text = llvm::formatv("{0}, line {1}, column {2}: {3}", place.getFilename().getValue(),
                       place.getLine(), place.getColumn(), text);
  auto found = texts.find(place.getFilename());
  if (found == texts.end())
    return text;
  StringRef rest = found->second;
  for (unsigned line = 1; line < place.getLine() && !rest.empty(); ++line)
    rest = rest.split('\n').second;
  return text + quote(rest.split('\n').first, place.getColumn());
}
