"""The report: `gain` and `chapters` say what is on the page, `charts` draws, and `page` fills in `page.html`."""
