"""From bytes to normalised text. Nothing here touches the network or the disk."""
