"""What every package needs: errors, atomic files, locations, language tags, pages and plug-ins."""
