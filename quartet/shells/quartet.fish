# Once: quartet completion fish > ~/.config/fish/completions/quartet.fish
function __quartet_words
    set -l typed (commandline -ct)
    set -l found (quartet completion --words fish -- (commandline -opc)[2..] "$typed" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$typed"
    end
end
complete -c quartet -f -a '(__quartet_words)'
