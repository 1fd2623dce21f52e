from . import PAGES, render

for page in PAGES:
    page.write_text(render(page), "utf-8")
    print(f"Wrote {page}")
