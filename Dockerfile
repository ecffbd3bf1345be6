FROM python:3.14-slim

COPY pyproject.toml constraints.txt README.md /src/
COPY migrations /src/migrations
COPY structrec_vdb /src/structrec_vdb
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[web]" && useradd --create-home structrec

USER structrec
WORKDIR /home/structrec
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
# It refuses to start without STRUCTREC_TOKEN.
CMD ["structrec", "serve", "--host", "0.0.0.0"]
