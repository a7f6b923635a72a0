# In ~/.bashrc: eval "$(quartet completion bash)"
_quartet() {
    mapfile -t COMPREPLY < <(quartet completion --words bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1)
}
complete -o default -F _quartet quartet
