# Doxygen reads each header through this, since it would drop plain comments. The opening one describes the file. Any
# other heads a group: up to the next blank line, or if one follows at once, up to the next heading or the scope's end.
function close_group() {
  if (closer != "") print "///@}"
  closer = ""
}

/^ *\/\/ NOLINT/ { next }

/^(  )?\/\/( |$)/ {
  sub(/^ *\/\/ ?(---- )?/, "")
  comment = comment (has_begun ? " " : "\n/// ") $0
  next
}

comment != "" {
  close_group()
  if (has_begun) {
    gsub(/`/, "", comment)
    print "/// @name" comment "\n///@{"
    closer = "^(}| ?private:|namespace " ($0 == "" ? ")" : "|$)")
  } else {
    print "/// @file\n///" comment "\n"
  }
  comment = ""
  has_begun = 1
  print
  next
}

{
  if (closer != "" && $0 ~ closer && $0 != "}") close_group()
  has_begun = 1
  print
}
