#include "Lexer.h"

#include "kred/Formula/Formula.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace kred;

static bool isNamePart(char c) { return llvm::isAlnum(c) || c == '_'; }

/// Takes all that looks like a number, so that "1.2.3" and "2x" are reported whole.
static StringRef takeNumber(StringRef text) {
  size_t size = 1;
  auto continues = [&](char c, char before) {
    return isNamePart(c) || c == '.' || ((c == '+' || c == '-') && llvm::toLower(before) == 'e');
  };
  while (size < text.size() && continues(text[size], text[size - 1]))
    ++size;
  return text.take_front(size);
}

static StringRef takeSymbol(StringRef text) {
  if (llvm::is_contained({"**", "<=", ">=", "==", "!="}, text.take_front(2)))
    return text.take_front(2);
  return text.take_front(StringRef("+-*/|<>()[],;=").contains(text[0]) ? 1 : 0);
}

static void reportStrayCharacter(Location loc, char c) {
  if (!llvm::isPrint(c)) {
    emitError(loc) << "unexpected character: only printable ASCII is allowed";
    return;
  }
  InFlightDiagnostic error = emitError(loc) << "unexpected character '" << std::string(1, c) << "'";
  if (c == '^')
    error << "; a power is written **";
}

std::string Token::describe() const {
  constexpr size_t kShown = 40;
  if (kind == Kind::End)
    return "the end of the text";
  return ("'" + text.take_front(kShown) + (text.size() > kShown ? "...'" : "'")).str();
}

FailureOr<TokenStream> TokenStream::lex(StringRef text, StringAttr file) {
  if (text.size() > kMaxFormulaBytes)
    return emitError(UnknownLoc::get(file.getContext()))
           << file.getValue() << " has " << text.size() << " bytes of text, past the limit of 1 MB";
  TokenStream stream;
  stream.file = file;
  unsigned line = 1, column = 1;
  while (!text.empty()) {
    char c = text[0];
    Token token{Token::Kind::Symbol, text.take_front(), line, column};
    if (!llvm::isSpace(c)) {
      if (llvm::isDigit(c) || (c == '.' && text.size() > 1 && llvm::isDigit(text[1])))
        token = {Token::Kind::Number, takeNumber(text), line, column};
      else if (isNamePart(c))
        token = {Token::Kind::Name, text.take_while(isNamePart), line, column};
      else
        token.text = takeSymbol(text);
      if (token.text.empty()) {
        reportStrayCharacter(stream.locate(token), c);
        return failure();
      }
      stream.tokens.push_back(token);
    }
    text = text.drop_front(token.text.size());
    line += c == '\n';
    column = c == '\n' ? 1 : column + token.text.size();
  }
  stream.tokens.push_back({Token::Kind::End, "", line, column});
  return stream;
}

bool TokenStream::takeIf(StringRef symbol) {
  if (!peek().is(symbol))
    return false;
  ++next;
  return true;
}

Location TokenStream::locate(const Token &token) const {
  return FileLineColLoc::get(file, token.line, token.column);
}
