# In ~/.zshrc, after compinit: eval "$(quartet completion zsh)"
_quartet() {
    local -a found
    found=(${(f)"$(quartet completion --words zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null | tr '\t' :)"})
    if (( $#found )); then _describe quartet found; else _files; fi
}
compdef _quartet quartet
